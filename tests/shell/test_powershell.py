import pytest
from support.shell import commits, run, states, touches

from hist_bridge.model import Shell

POWERSHELL = {"shell": Shell.POWERSHELL}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("@'\n# don't\ndef big(x) -> int:\n    return x > 3\n'@ | Set-Content src\\a.py", ["written src/a.py"]),
        ('Set-Content -Value "a b" -Encoding utf8 -LiteralPath "说明 1.md" -NoNewline', ["written 说明 1.md"]),
        ("Remove-Item src\\old.py -ErrorAction SilentlyContinue", ["deleted src/old.py"]),
        ("rm -r -fo a.py, b.py", ["deleted a.py", "deleted b.py"]),
        ("Copy-Item -Destination b.py -Path a.py -ErrorAction Stop", ["written b.py"]),
        ("Rename-Item .\\src\\a.py -NewName b.py", ["moved src/b.py"]),
        ("New-Item -ItemType Directory -Force out | Out-Null", []),
        ("$p = 'a.py'; (Get-Content $p) -replace 'a','b' | Set-Content $p", ["read a.py", "written a.py"]),
        ('$d = "src"; [IO.File]::WriteAllText("$d\\a.py", $text)', ["written src/a.py"]),
        ("Get-Content -Path a.py -TotalCount 40", ["read a.py"]),
        ("Set-Location src; 'x' >a.txt", ["written src/a.txt"]),
        ("git checkout -- ./a.py 2>$null", ["restored a.py"]),
        ("cmd /c build.bat > NUL", []),
        ('cmd /c "del /q src\\a.py"', ["deleted src/a.py"]),
        ("Remove-Item a.py -WhatIf", []),
        ("git diff -U0 HEAD^{tree}; curl.exe -D - -o NUL x; rm a.py,*.bak", ["deleted a.py", "deleted *.bak"]),
        ("$row = @{n='size';e={$_.Length};w=8}; git log --format='%(trailers)'; rm a.py", ["deleted a.py"]),
        ("if (Test-Path a.py) { Remove-Item a.py }", ["may have deleted a.py"]),
        ("Get-ChildItem *.tmp | Remove-Item", ["unnamed"]),
        ("foreach ($f in $files) { Remove-Item $f }", ["unnamed"]),
    ],
)
def test_files(line, expected):
    assert touches(line, **POWERSHELL) == expected


@pytest.mark.parametrize(
    "line",
    [
        "py -3 -m pytest -q",
        "python -X utf8 -m pytest --tb=short",
        "cmd /c pytest -q",
        'cd "C:\\dev\\shop\\"; pytest',
        '$env:PYTHONUTF8 = "1"; & "C:\\Program Files\\Python\\python.exe" -m pytest',
        ".\\.venv\\Scripts\\python.exe -m pytest tests\\test_a.py::test_b 2>&1 | Select-Object -Last 5",
        "./gradlew test --tests=Cart",
        "try { pytest } finally { Pop-Location }",
        "powershell -NoProfile -Command 'pytest -q'",
    ],
)
def test_checks(line):
    (check,) = run(line, "1 failed, 3 passed in 0.1s", 1, **POWERSHELL)
    assert (check.purpose, check.result) == ("test", "failed")


def test_an_option_keeps_its_quoted_value():
    (commit,) = commits("git commit -q --message='Round the tax (again)'", **POWERSHELL)
    assert commit.subject == "Round the tax (again)"


def test_a_test_of_the_last_exit_code_is_followed():
    line = "a; if ($LASTEXITCODE -ne 0) { exit $LASTEXITCODE }; b"
    assert states(line, **POWERSHELL) == {"a": "passed", "b": "passed"}


def test_a_line_that_goes_on_only_after_success_fails_with_either_part():
    line = "a; if ($?) { b }"
    assert states(line, "", 1, **POWERSHELL) == {"a": "ran", "b": "may have run"}
    assert states(line, "", 0, **POWERSHELL) == {"a": "passed", "b": "passed"}


def test_the_last_exit_code_is_not_that_of_a_cmdlet():
    line = "a; Write-Output done; if ($LASTEXITCODE -ne 0) { exit 1 }; b"
    assert states(line, "done", 1, **POWERSHELL) == {"a": "ran", "b": "may have run"}


def test_an_exit_code_after_a_cmdlet_may_be_an_earlier_programs():
    assert states("a; Remove-Item b", "", 1, **POWERSHELL) == {"a": "ran", "Remove-Item b": "passed"}
    assert touches("Remove-Item b; a", "Remove-Item: Cannot find path 'b'", **POWERSHELL) == []


def test_a_here_string_gives_a_commit_its_subject():
    (commit,) = commits("git commit -q -m @'\nWeigh crates\n\nIt's lighter.\n'@", **POWERSHELL)
    assert commit.subject == "Weigh crates"


def test_windows_paths_come_out_in_one_form():
    assert touches("del src\\a.py & echo ok", shell=Shell.CMD, folder="c:\\开发") == ["deleted C:/开发/src/a.py"]
    assert touches("cd /d/shop && rm a.py", folder="D:\\shop") == ["deleted D:/shop/a.py"]
