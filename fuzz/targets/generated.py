"""What `generate` edits and what `check` reads back: a presets file, and launch.sh."""

import json

from buildaudit.files import decode
from buildaudit.frontends.generated.launcher import Launcher
from buildaudit.generate import json_text, presets_file, scripts
from buildaudit.model.build import Build, Command, Word
from buildaudit.model.place import Location

_PLACE = Location("/project/Makefile", 1)
_LINK = Command(tuple(map(Word, ["cc", "-Wl,-s", "main.c"])), "/project", _PLACE, "app")


def seeds() -> list[bytes]:
    presets = {"version": 3, "configurePresets": [{"name": "a", "vendor": {"b": ["}"]}}]}
    texts = [json.dumps(presets), json.dumps(presets, indent=2)]
    return [text.encode() for text in (*texts, scripts.render("launch.sh", {})[:900])]


def run(data: bytes) -> None:
    text = decode(data, "input")
    Launcher("launch.sh", text).applied_to(Build("all", _PLACE, (_LINK,)), reaches_all=False)
    before = presets_file.parse(text, "input").get(presets_file.CONFIGURE, [])
    edited = json_text.append_item(text, presets_file.CONFIGURE, {"name": "new"})
    after = presets_file.parse(edited, "input")[presets_file.CONFIGURE]
    assert json.dumps(after) == json.dumps([*before, {"name": "new"}])
