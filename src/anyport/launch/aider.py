"""aider. A project's `.env` beats the environment, so the address goes by flags."""

from anyport.launch.recipe import DUMMY_KEY, Command, Launch, Recipe, write_settings


def command(launch: Launch) -> Command:
    target = launch.target
    model, url = f"openai/{target.needed_model('aider')}", f"{target.url}/v1"
    flags = [
        *("--model", model, "--weak-model", model, "--editor-model", model),
        *("--openai-api-base", url, "--set-env", f"OPENAI_BASE_URL={url}"),
        "--no-show-model-warnings",
    ]
    if target.window:
        facts = {
            "max_input_tokens": target.window - target.output_cap,
            "max_output_tokens": target.output_cap,
            "supports_vision": target.images,
            "litellm_provider": "openai",
            "mode": "chat",
        }
        path = write_settings(launch.scratch / "models.json", {model: facts})
        flags += ["--model-metadata-file", path]
    # Its summaries and commit messages do not stream, so no keep-alive can reach them.
    defaults = {"AIDER_TIMEOUT": str(target.patience_ms // 1000)}
    if target.local:
        defaults["AIDER_MAP_REFRESH"] = "files"  # the map comes early in the prompt
    env = {"AIDER_OPENAI_API_KEY": target.key or DUMMY_KEY}
    return Command([*flags, *launch.arguments], env, defaults)


RECIPE = Recipe(
    name="aider",
    title="aider",
    dialect="chat",
    install="pipx install --python python3.12 aider-chat",
    resume="--restore-chat-history",
    first_request=2_500,
    command=command,
)
