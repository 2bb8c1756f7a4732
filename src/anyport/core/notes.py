"""Nothing changes silently: a stage that drops, rewrites, repairs or abstains leaves a note."""

from msgspec import Struct


class Note(Struct, frozen=True):
    """`code` is stable. `detail` is a short sentence for a person, and never holds prompt text."""

    code: str
    detail: str = ""


class Notes(list[Note]):
    """The notes of one turn, each once."""

    MAX = 200

    def add(self, code: str, detail: str = "") -> None:
        note = Note(code, detail[:300])
        if len(self) < self.MAX and note not in self:
            self.append(note)

    def codes(self) -> list[str]:
        return list(dict.fromkeys([note.code for note in self]))
