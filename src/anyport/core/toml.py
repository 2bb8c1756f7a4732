"""Values for Codex's `-c key=value`, which reads them as TOML."""

from anyport.core.json import dumps


def toml_value(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{toml_value(k)}={toml_value(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(toml_value, value)) + "]"
    return dumps(value).decode().replace("\x7f", r"\u007f")
