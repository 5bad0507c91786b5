import unicodedata
from hashlib import sha256

import pytest

from hist_bridge.projects import ProjectFilter, by_hash, by_slug, canonical, local_folder, local_spelling


@pytest.mark.parametrize(
    "spellings",
    [
        (r"C:\Dev\Shop", "c:/dev/shop/", "/mnt/c/dev/shop", "/c/dev/shop", "/cygdrive/c/dev/shop", r"\\?\C:\dev\shop"),
        ("/C:/dev/shop", r"\\wsl$\Ubuntu\mnt\c\dev\shop", "C:/dev//cart/../shop/."),
        ("/home/dev/shop", r"\\wsl$\Ubuntu\home\dev\shop", r"\\?\UNC\wsl.localhost\Debian\home\dev\shop"),
        (r"\\NAS\dev\shop", r"\\?\UNC\nas\dev\shop", "//nas/dev/shop"),
        ("/Users/dev/Café", unicodedata.normalize("NFD", "/users/dev/CAFÉ")),
    ],
)
def test_spellings_of_one_folder_have_one_form(spellings):
    assert len(set(map(canonical, spellings))) == 1


def test_a_path_covers_its_subfolders_but_no_folder_that_only_starts_like_it():
    wanted = ProjectFilter(r"C:\dev\shop")
    folders = ("/mnt/c/dev/shop/web", "/mnt/c/dev/shop-2", "/mnt/d/dev/shop", None)
    assert [wanted.covers(folder) for folder in folders] == [True, False, False, False]


def test_a_folder_known_only_by_a_clue_is_found_by_its_path():
    clues = (by_hash(sha256(b"/home/dev/shop").hexdigest()), by_slug("home-dev-shop"))
    assert [ProjectFilter("/home/dev/shop/").covers(clue) for clue in clues] == [True, True]
    assert not ProjectFilter("/home/dev/cart", "sha").covers(*clues)


@pytest.mark.parametrize(
    ("folder", "is_a_project"),
    [("/home/dev/work", True), ("/home/dev", False), ("/home", False), ("/", False), ("D:\\", False)],
)
def test_the_home_folder_is_no_project(folder, is_a_project):
    here = ProjectFilter.around(folder, "/home/dev")
    assert (here.covers(folder), here.covers(folder.rstrip("/\\") + "/shop")) == (True, is_a_project)


@pytest.mark.parametrize(
    ("recorded", "platform", "local"),
    [
        (r"C:\Dev\Shop", "linux", "/mnt/c/Dev/Shop"),
        (r"\\wsl$\Ubuntu\home\dev\Shop", "linux", "/home/dev/Shop"),
        ("/c/Shop", "darwin", "/c/Shop"),
        (r"\\nas\dev\shop", "linux", None),
        ("shop", "linux", None),
        ("/mnt/c/Dev/Shop", "win32", "C:/Dev/Shop"),
        ("/home/dev/Shop", "win32", "//wsl$/Ubuntu/home/dev/Shop"),
    ],
)
def test_a_folder_from_the_other_side_of_wsl(recorded, platform, local):
    assert local_spelling(recorded, platform, r"\\wsl$\Ubuntu\home\dev\.claude\projects\a.jsonl") == local


def test_a_local_folder_is_one_that_exists(home):
    assert (local_folder(str(home)), local_folder(str(home / "gone")), local_folder(None)) == (home, None, None)
