"""What programs did to files and to git's history."""

import pytest
from support.shell import commits, run, touches

from hist_bridge.shell.git import Committed, ends_merge, met_conflict, reset_of


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("sed -i.bak 's/a/b/' a.py b.py", ["written a.py", "written b.py"]),
        ("perl -0pi -e 's/a/b/' a.py", ["written a.py"]),
        ("cd docs && cat > 说明.md <<EOF\nrm a.py\nEOF", ["written docs/说明.md"]),
        ("echo x | tee -a .env.example >/dev/null", ["written .env.example"]),
        ('F=src/a.py; sed -i s/a/b/ "$F"', ["written src/a.py"]),
        ("f=c; for f in a b; do rm $f.py; done", ["unnamed"]),
        ("cp a.py lib && rm -f a.py", ["written lib/a.py", "deleted a.py"]),
        ("git checkout HEAD -- a.py", ["restored a.py"]),
        ("git checkout --theirs a.py", ["written a.py"]),
        ("git checkout v1.x; git checkout -b port/node.js; git rm -n a.py", []),
        ("mv Makefile.new Makefile", ["moved Makefile"]),
        ("sed -n -i s/a/b/ a.py", ["written a.py"]),
        ("docker exec web rm /app/a.py", ["unnamed"]),
        ("git reset --hard", ["restored /srv/app"]),
        ("python - <<'E'\np = Path('a.py')\np.write_text(p.read_text())\nE\nls", ["written a.py"]),
        ("python -c \"for p in ['a.py', 'b.py']: open(p, 'w')\"", ["written a.py", "written b.py"]),
        ("node -e \"fs.writeFileSync('a.json', '{}')\"", ["written a.json"]),
        ("nl -ba a.py | sed -n 1,9p; grep '>' b.py 2>/dev/null >&2", ["read a.py"]),
        ("T=$(mktemp -d); cd $T; touch a", ["written /tmp/tmp.XXXXXX/a"]),
        ("rm -r build/*", ["deleted build/*"]),
        ("if (( n > 5 )); then echo many; fi", []),
        ("{ cd web; ls; } | head; rm a.py", ["deleted a.py"]),
        ("wipe() { rm -rf src; }; ls", []),
        ("a=web; b=src; c=old; rm $a/$b/$c/$b.py", ["deleted web/src/old/src.py"]),
        ("sed -i s/a/b/ $(pwd)/a.py $copy/$2", ["unnamed", "unnamed"]),
        ("cd web; cd - 2>/dev/null; echo 'a - 2>b' > a.py", ["written a.py"]),
        ("git rm --cached a.py", []),
        ("./build.sh || rm -rf src", ["may have deleted src"]),
        ("make build || rm -rf src", []),
        ("rm a.py 2>/dev/null; ls", ["may have deleted a.py"]),
        ("grep -rl old . | xargs sed -i s/old/new/", ["unnamed"]),
        ("sed -i s/a/b/ src/*.py", ["unnamed"]),
        ("F=a.py; if ./x; then F=b.py; fi; rm $F", ["unnamed"]),
        ("F=a.py; [ -f b.py ] && F=b.py; rm $F", ["unnamed"]),
        ('test -n "$F" || export F=b.py; rm $F', ["unnamed"]),
        ("ls && F=b.py && rm $F", ["deleted b.py"]),
        ("cd web && F=b.py\nrm $F", ["deleted web/b.py"]),
        ("set -o errexit; rm a.py 2>/dev/null; ls", ["deleted a.py"]),
        ("set -e; set +o errexit; rm a.py 2>/dev/null; ls", ["may have deleted a.py"]),
        ("python -c \"for p in paths: open(p, 'w')\"", ["unnamed"]),
        ("ruff check --fix", ["unnamed"]),
    ],
)
def test_files(line, expected):
    assert touches(line) == expected


def test_only_what_took_effect_is_said():
    assert touches("rm gone.py; git rm b.py; ls", "rm: cannot remove 'gone.py'") == ["deleted b.py"]
    assert touches("touch done.py && make", "make: *** [all] Error 1", 2) == ["written done.py"]
    assert touches("cd nowhere; touch a.py", "bash: line 1: cd: nowhere: No such file") == [
        "may have written nowhere/a.py"
    ]


@pytest.mark.parametrize(
    ("line", "output", "code", "expected"),
    [
        ("git commit -am Tax", "[main (root-commit) 1111111] Tax", 0, Committed("Tax", "1111111", "main")),
        ("git commit --amend --no-edit", "[main 1111111] Tax", 0, Committed("Tax", "1111111", "main")),
        ("git commit -m Tax && git push", "[main 1111111] Tax\nfatal: no", 128, Committed("Tax", "1111111", "main")),
        ('git commit -qm "$(cat <<\'E\'\nSay "hi" :)\n\nWhy\nE\n)"', "", 0, Committed('Say "hi" :)')),
        ("git commit -qF - <<E\nTax\nE\ngit log --oneline -1", "3333333 Tax", 0, Committed("Tax", "3333333")),
        ("git commit -qF /tmp/m && git log --oneline -1", "3333333 Tax", 0, Committed("Tax", "3333333")),
        ("printf 'Tax\\n\\nWhy' > /dev/shm/m; git commit -qF /dev/shm/m", "", 0, Committed("Tax")),
        ("git commit -qm Tax; git push", "fatal: no remote", 128, Committed("Tax", certain=False)),
        ("git commit -m Tax | tail -1", "lint failed", 0, Committed("Tax", certain=False)),
        ("git commit -m Tax", "the hook says no", 1, None),
        ("git commit -qm Tax; git status", "nothing to commit, working tree clean\n" * 2, 0, None),
        ("git commit -qm Tax; git status", "nothing to commit, working tree clean", 0, Committed("Tax")),
        ("git commit -m Tax --dry-run", "", 0, None),
    ],
)
def test_commits(line, output, code, expected):
    assert commits(line, output, code) == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("git reset --soft HEAD~2", 2),
        ("git reset HEAD^", 1),
        ("git reset --soft origin/main", "origin/main"),
        ("git reset HEAD~1 a.py", 0),
        ("git reset a.py", 0),
    ],
)
def test_how_far_a_reset_goes(line, expected):
    assert reset_of(run(line)[0]) == expected


@pytest.mark.parametrize(
    ("line", "output", "code", "expected"),
    [
        ("git merge main | tail", "CONFLICT (content): Merge conflict in a.py", 0, (True, False)),
        ("git pull --rebase", "error: could not apply 1111111... Tax", 1, (True, False)),
        ("git stash pop", "CONFLICT (content): Merge conflict in a.py", 1, (True, False)),
        ("git rebase --continue", "Successfully rebased and updated refs/heads/tax.", 0, (False, True)),
        ("git merge --abort", "", 0, (False, True)),
        ("git merge --squash tax", "", 0, (False, False)),
        ("git merge main", "error: Your local changes would be overwritten", 1, (False, False)),
    ],
)
def test_whether_a_merge_stopped_or_ended(line, output, code, expected):
    (step,) = run(line, output, code)
    assert (met_conflict(step), ends_merge(step)) == expected


def test_each_of_several_commits_gets_its_own_hash():
    found = commits("git commit -qm One; git commit -m Two; git commit -m Three", "[a 2222222] Two\n[a 3333333] Three")
    assert [(commit.subject, commit.hash) for commit in found] == [
        ("One", ""),
        ("Two", "2222222"),
        ("Three", "3333333"),
    ]


def test_a_commit_message_that_printf_gives_has_its_subject():
    assert commits("git commit -qm \"$(printf 'Round the tax\\n\\nTo cents.')\"")[0].subject == "Round the tax"
    assert commits("git commit -qm \"$(printf 'Release %s' $tag)\"")[0].subject == ""


def test_commits_whose_subjects_begin_alike_keep_their_own_hashes():
    made = commits(
        "git commit -m Fix a.py && git commit -m 'Fix tests'", "[main 1111111] Fix\n[main 2222222] Fix tests"
    )
    assert [each.hash for each in made] == ["1111111", "2222222"]


def test_an_older_commit_in_the_log_is_not_taken_for_the_new_one():
    line = "git commit -m 'Fix lint'; git log --oneline -3"
    assert commits(line, "fatal: unable to auto-detect email address\n2222222 Fix lint") == []
    (unproved,) = commits(line, "The hook found an error.\n2222222 Fix lint errors in the cart")
    assert (unproved.hash, unproved.certain) == ("", False)


def test_a_variable_is_shown_filled_in_only_where_the_shell_fills_it():
    assert run("F=a.py; sed -i 's/a/b/' $F")[0].text == "sed -i 's/a/b/' a.py"
    assert run("F=a.py; sed -i 's/$F/b/' \"it's $F\"")[0].text == "sed -i 's/$F/b/' \"it's a.py\""
