import unicodedata

import pytest
from support.claude import ClaudeChat
from support.stored import configure

from hist_bridge.config import default_settings
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.hiding import findings


def listed(agent):
    return [entry["id"] for entry in agent.listing()]


def test_entries_as_people_write_them(agent, home):
    ClaudeChat(home, home / "work" / "confidential").user("Plan the merger.")
    ClaudeChat(home, home / "work" / "confidential" / "deals").user("Price it.")
    other = ClaudeChat(home, home / "work" / "open").user("Fix the shop.")
    starts = ("~", "$HOME", "${HOME}", "%USERPROFILE%", "$env:USERPROFILE", "${env:HOME}", home.as_uri())
    entries = [f"{start}/work/confidential" for start in starts]
    ends = ("confidential/*", "confidential/**", "confidential/**/*", "Confidential/", "conf*", "{x,confidential}")
    entries += [f"~/work/{end}" for end in ends]
    entries += ["**/confidential", "*/confidential/**", "~/*/confidential", "~/**/c?nfidential", "work/conf*"]
    for entry in [*entries, "fidenti", r"~\work\confidential", '"~/work/confidential"']:
        configure(exclude=[entry])
        assert listed(agent) == [other.id], entry


@pytest.mark.parametrize(
    ("entry", "folder", "is_hidden"),
    [
        ("/home/dev/vault", r"\\wsl.localhost\Ubuntu\home\dev\vault", True),
        (r"\\wsl$\Ubuntu\home\dev\vault", "/home/dev/vault", True),
        (r"\\nas\c$\vault", r"\\?\UNC\nas\c$\vault", True),
        ("/c/dev/vault", r"C:\Dev\Vault", True),
        (r"C:\dev\v*", "/mnt/c/dev/vault", True),
        ("/mnt/*/dev", "/mnt/c/dev/vault", True),
        ("/home/dev/[acme]", "/home/dev/[acme]/web", True),
        ("/home/*/[acme]", "/home/dev/[acme]", True),
        ("/Users/dev/café", unicodedata.normalize("NFD", "/Users/dev/café"), True),
        ("/home/dev/机密", "/home/dev/机密/合同", True),
        ("/", "/home/dev/shop", True),
        ("/home/dev/vault", "/home/dev/vault-tools", False),
        ("/home/*/vault", "/home/dev/shop/vault", False),
        ("/home/dev/vault", "/home/dev", False),
    ],
)
def test_other_spellings_of_a_folder(agent, home, entry, folder, is_hidden):
    ClaudeChat(home, folder).user("Plan.")
    configure(exclude=[entry])
    assert (not listed(agent)) == is_hidden


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"exclude": ["/vault"], "exclude": ["/other"]}', "exclude is given twice"),
        ('{"sources": {"claude": {"enabled": false}, "claude": {}}}', "claude is given twice"),
        ('{"exclude": ["$CLIENTS/vault"]}', "CLIENTS is not set"),
        ('{"exclude": ["%CLIENTS%/vault"]}', "CLIENTS is not set"),
        ('{"exclude": ["../vault"]}', "could be anywhere"),
        ('{"exclude": ["~dev/vault"]}', "could be anywhere"),
    ],
)
def test_what_could_be_misread_is_refused_without_naming_the_project(agent, text, cause):
    path = configure()
    path.write_text(text, encoding="utf-8")
    message = agent.refusal("list_conversations")
    assert (str(path) in message, cause in message, "vault" in message) == (True, True, False)


def test_doctor_is_told_of_an_entry_that_matches_nothing(home):
    ClaudeChat(home, "/work/vault").user("Plan.")
    configure(exclude=["/work/vault", "/work/v*", "/work/valut"])
    (warning,) = findings(Bridge(default_settings()))
    assert "/work/valut matches no conversation" in warning
