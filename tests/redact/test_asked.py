"""A prompt that is only the secret which the reply before it asked for. Every secret here is made up."""

import pytest
from support.claude import ClaudeChat
from support.client import cli
from support.stored import cache_bytes

from hist_bridge.model import Conversation, Kind, Message
from hist_bridge.text import Text

PASSWORD, TOKEN, MASK = "Gl4cier9xq", "h3Vn8Qw2Zp5Lc9Xk4Rb7Tf1Md6Gs0Ye", "[redacted:password]"
COMMIT = "9c1f7e3a5b08d2c46e1a7f3b9d05c8e2a4f6b1d3"
QUESTION = "What is the sudo password?"


def shown(reply, *prompts):
    messages = [Message(Kind.REPLY, Text(reply)), *(Message(Kind.PROMPT, Text(prompt)) for prompt in prompts)]
    return Conversation("claude", "a", messages).messages[-1].text.read()


@pytest.mark.parametrize(
    "reply",
    [
        QUESTION,
        "请提供数据库密码",
        "数据库的密码是什么？",
        "密码错误，请重试。",
        "I need the **root password** for db.internal to go on. I will not store it.",
        "Could you share `DB_PASSWORD`?",
        "Which password should I use?",
        "Can I have the sudo password so I can install it?",
        "Please paste the database password. Which host is it for?",
        "请提供数据库密码。或者告诉我在哪里可以找到？",
        "I don't have the key's passphrase.",
        "Password for the staging database:",
        "That password was wrong. Try again?",
    ],
)
def test_ways_to_ask(reply):
    assert shown(reply, PASSWORD) == MASK


@pytest.mark.parametrize("password", ["hunter2", "482913", "tundra_77", "P@ssword", "Zq8v$Lm2;7kd", "vQxZkWpTjr"])
@pytest.mark.parametrize("form", ["{}", " {}\n", "`{}`", "```\n{}\n```", "it's {}.", "是{}。"])
def test_ways_to_answer(form, password):
    assert shown(QUESTION, form.format(password)) == form.format(MASK)


@pytest.mark.parametrize("token", [TOKEN, TOKEN * 5, f"{TOKEN}/{TOKEN}", COMMIT, COMMIT[:32]])
@pytest.mark.parametrize(
    "reply", ["Please paste your API key. Which plan is it on?", "What's the deploy token?", "请把 token 发给我"]
)
def test_a_token(reply, token):
    assert shown(reply, token) == "[redacted:token]"


@pytest.mark.parametrize(
    "prompt",
    [
        *("yes", "skip", "继续", "continue", "weitermachen", "Cancel!", "option2", "1,2,3,4", "/compact", "use sudo2"),
        *("/etc/shop2/db.conf", "~/keys/db2", "config/db2", r"C:\keys\db2", ".env.test2.local", "feature/SHOP-12"),
        *(COMMIT, COMMIT[:7], COMMIT[:12], "v1.2.3", "python3.12", "10.0.0.12", "$DB_PASS2", "me2@shop.invalid"),
    ],
)
def test_an_ordinary_answer_stays(prompt):
    assert shown(QUESTION, prompt) == prompt


@pytest.mark.parametrize(
    ("reply", "prompt"),
    [
        ("Which branch has the password fix?", "release2x"),
        ("I hashed the password. Which host is next?", "staging2"),
        ("I have added the password check. Shall I run it with python2 or python3?", "python3"),
        ("The API needs a token. Which model shall I use?", "Qwen3-32B"),
        ("What is the token limit?", "128000"),
        ("What is the password file called?", "vault2024"),
        ("What is the name of the secret?", "shop-db-2"),
        ("I need the token fix. Which commit is it?", COMMIT),
    ],
)
def test_the_answer_to_another_question_stays(reply, prompt):
    assert shown(reply, prompt) == prompt


def test_the_user_first_and_then_the_password():
    assert shown("Please give me the user and the password.", "root", PASSWORD) == MASK


def test_a_short_one_is_masked_again_only_as_a_whole_word():
    assert shown(QUESTION, "482913", "try 482913 on a482913f") == f"try {MASK} on a482913f"


@pytest.mark.parametrize("password", [PASSWORD, "hunter2"])
def test_nothing_shows_or_stores_it_as_the_conversation_grows(agent, home, password):
    chat = ClaudeChat(home).user("Install the shop.").reply("Starting.").user("Go on.").reply(QUESTION)
    steps = [
        lambda: chat.user(password),
        lambda: chat.shell(f"./setup {password}", "installed"),
        lambda: chat.reply("Done.").user("Thanks.").reply(f"Forget {password} now."),
    ]
    assert cli("index").returncode == 0
    for step in steps:
        step()
        replies = [agent.text("search_conversations", query="shop"), agent.listing(), agent.messages(**chat.ref)]
        replies += [agent.text("summarize_conversation", **chat.ref), cache_bytes()]
        assert password not in str(replies)
        assert not agent.data("search_conversations", query=password)["results"]
    assert f"./setup {MASK}" in agent.text("get_conversation", **chat.ref)
