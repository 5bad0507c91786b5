import pytest

from hist_bridge.handoff.speech import gist, intent_of, only_resumes, own_words

SAID = {
    "pleasantry": ["hi there", "你好", "Great work, thanks!", "谢谢，辛苦了"],
    "assent": ["ok, do that", "yes please", "let's do B", "2", "好的，继续吧", "可以", "就按你说的做", "方案二"],
    "chore": ["commit and push", "can you open a PR?", "try again", "提交并推送"],
    "constraint": [
        "Change of plan: keep it in SQLite.",
        "Add the column, but don't touch the old migrations.",
        "no, the other endpoint",
        "不要改数据库结构",
        "算了，改用 SQLite",
    ],
    "steering": ["Use a queue instead of the lock.", "把缓存换成本地文件"],
    "question": ["does this undo the last merge", "Why is it slow?", "这个接口为什么这么慢？"],
    "request": [
        "can you add a retry?",
        "Add a button.",
        "给订单加上退款接口",
        "okay now the parser",
        "好好检查一下导出",
    ],
}
LOG = "".join(f"2026-05-04 10:00:{n:02} INFO worker {n} is idle\n" for n in range(40))


@pytest.mark.parametrize(("intent", "words"), [(intent, words) for intent, said in SAID.items() for words in said])
def test_intents(intent, words):
    assert intent_of(words) == intent


@pytest.mark.parametrize(
    ("before", "after"), [("The import hangs:", "Can you find why?"), ("导入卡住了：", "帮我看看原因")]
)
def test_a_pasted_log_gives_way_to_the_words_around_it(before, after):
    words = own_words(f"{before}\n{LOG}TimeoutError: no reply\nshutting down\n{LOG}\n{after}")
    assert words == f"{before}\n[pasted 82 lines: TimeoutError: no reply]\n{after}"


def test_words_in_a_paste_are_not_the_persons():
    assert intent_of(own_words(f"{LOG}ERROR you must never do this\n{LOG}")) == "paste"


def test_an_indented_list_is_no_paste():
    text = "Build a timer. It should:\n\t• start\n\t• stop\n    1. ring\n    - 可以暂停"
    assert own_words(text) == text


@pytest.mark.parametrize(
    ("filler", "rule"),
    [("The report has many columns. ", "Never change the CSV header."), ("报表有很多列。", "不要改表头。")],
)
def test_a_gist_keeps_a_constraint_from_the_middle(filler, rule):
    short = gist(f"Speed up the export. {filler * 30}{rule} {filler * 30}", 150)
    assert short.startswith("Speed up the export.")
    assert rule in short
    assert len(short.encode()) < 170


def test_a_request_to_resume_is_told_from_one_that_adds_a_task():
    assert only_resumes("My quota ran out. Load my last conversation and continue.")
    assert only_resumes("额度用完了，接着刚才的会话继续做")
    assert only_resumes("把我昨天聊的余额问题载入进来，接着做。")
    assert not only_resumes("Load my last conversation, then add a CSV export.")
    assert not only_resumes("Continue that session but don't push.")
