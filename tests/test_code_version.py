import pytest

from hist_bridge.code_version import fingerprint_of


def package(folder, **changes):
    files = {"text.py": b"a = 1\n", "redact/shapes.py": b"b = 2\n", "cli/app.py": b"c = 3\n"} | changes
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return fingerprint_of(folder)


@pytest.mark.parametrize(
    ("name", "content", "matters"),
    [
        ("redact/shapes.py", b"b = 3\n", True),
        ("text.py", b"a = 2\n", True),
        ("sources/new/parser.py", b"", True),
        ("shell/programs.toml", b"", True),
        ("redact/shapes.py", b"b = 2\r\n", False),
        ("cli/app.py", b"c = 4\n", False),
        ("redact/__pycache__/shapes.cpython-311.pyc", b"x", False),
    ],
)
def test_only_the_code_that_derives_text_changes_the_fingerprint(tmp_path, name, content, matters):
    assert (package(tmp_path / "one") != package(tmp_path / "other", **{name: content})) is matters
