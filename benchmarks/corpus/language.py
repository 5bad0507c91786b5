"""Made-up English, Chinese, code and logs, whose words are as unevenly common as real ones."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from random import Random

ENGLISH = """
the to a and of in is it that for this with on not we be so then now when but if from as an
are can should will file test error function value return type data name add use run check
update fix change call new list request response config user build code line module import
string result path class method field server client cache query index table column schema
handler service token session state event message queue worker retry timeout connection pool
database migration parser format output input option flag default missing invalid failed
passed expected actual before after first last empty null read write open close create delete
remove rename move merge branch commit release version package install deploy route view
component render layout button form page image upload stream buffer batch limit offset cursor
filter sort search match order payment invoice account login logout permission role lock
thread process memory disk network socket header body status metric trace logger warning
""".split()  # noqa: SIM905
CHINESE = """
的 了 在 是 我们 这个 需要 可以 然后 已经 现在 但是 因为 所以 如果 一下 帮我 看看
问题 文件 测试 函数 接口 数据 配置 修改 添加 删除 错误 返回 请求 用户 服务 代码 运行 检查
实现 逻辑 参数 类型 模块 依赖 缓存 数据库 索引 查询 日志 异常 超时 重试 连接 队列 线程 内存
性能 优化 重构 部署 版本 分支 提交 合并 登录 权限 订单 支付 页面 组件 样式 路由 状态 消息
通知 上传 下载 导出 解析 格式 编码 校验 迁移 备份 监控 告警 网关 失败 通过 原因 方案 步骤
结果 默认 字段 列表 分页 排序 过滤 搜索 判断 中断 断言 并发 事务 回滚 兼容 文档
""".split()  # noqa: SIM905
CODE_LINES = (
    "def {snake}(self, {a}, {b}=None):",
    "    {a} = self.{snake}({b}, limit={n})",
    "    if not {a}.{snake}:",
    '        raise {Camel}Error("{a} {b} {c}")',
    "    return {Camel}({a}={b}, {c}={n})",
    "    # {a} {b} {c} {snake}",
    "export async function {camel}({a}: {Camel}): Promise<void> {{",
    "  const {camel} = await {a}.{b}({{ {c}: {n} }});",
    'import {{ {Camel} }} from "./{a}/{b}";',
    "}}",
    "",
)
LOG_LINES = (
    "tests/{a}/test_{b}.py::test_{snake} PASSED",
    "INFO [{a}.{b}] {c} {camel} took {n}ms request={hex}",
    "WARN [{a}] {b} {c}: {snake} attempt {n}",
    '  File "src/{a}/{b}.py", line {n}, in {snake}',
    "    at {Camel}.{camel} (src/{a}/{b}.ts:{n}:7)",
    "src/{a}/{b}.ts:{n}:  const {camel} = {c}();",
    "{hex} {a} {b} {c}",
)


class Zipf:
    """Draws items with probability inversely proportional to their rank."""

    def __init__(self, items: Sequence[str]) -> None:
        self.items = items
        self.weights = list(itertools.accumulate(1 / (rank + 3) for rank in range(len(items))))

    def draw(self, rng: Random, count: int) -> list[str]:
        return rng.choices(self.items, cum_weights=self.weights, k=count)


class Language:
    """Vocabularies, plus pools of ready-made lines that keep bulk output cheap."""

    def __init__(self, rng: Random, pool_lines: int) -> None:
        syllables = [c + v for c in "bdfgklmnprstv" for v in "aeiou"]
        invented = ["".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(60_000)]
        characters = sorted(set("".join(CHINESE)))
        compounds = ["".join(rng.choices(characters, k=2)) for _ in range(5_000)]
        self.english = Zipf(ENGLISH + invented)
        self.terms = Zipf(ENGLISH[ENGLISH.index("file") :] + invented)
        self.chinese = Zipf(CHINESE + compounds)
        self.code = [self.fill(rng, rng.choice(CODE_LINES)) for _ in range(pool_lines)]
        self.logs = [self.fill(rng, rng.choice(LOG_LINES)) for _ in range(pool_lines)]

    def fill(self, rng: Random, template: str) -> str:
        a, b, c, d, e, f, g = self.terms.draw(rng, 7)
        return template.format(
            a=a,
            b=b,
            c=c,
            snake=f"{d}_{e}",
            camel=f + g.title() + d.title(),
            Camel=e.title() + g.title(),
            n=rng.randrange(1, 900),
            hex=f"{rng.getrandbits(32):08x}",
        )

    def prose(self, rng: Random, sentences: int, chinese: bool) -> str:
        parts = []
        for _ in range(sentences):
            words = (self.chinese if chinese else self.english).draw(rng, rng.randint(6, 18))
            if rng.random() < 0.3:
                mention = self.fill(rng, rng.choice(("`{camel}`", "`{snake}`", "src/{a}/{b}.py")))
                words.insert(rng.randrange(1, len(words)), mention)
            text = "".join(words) + "。" if chinese else " ".join(words) + ". "
            parts.append(text[0].upper() + text[1:])
        return "".join(parts).strip()

    def source_code(self, rng: Random, size: int) -> str:
        return "\n".join(rng.choices(self.code, k=size // 40 + 1))

    def log(self, rng: Random, size: int) -> str:
        return "\n".join(rng.choices(self.logs, k=size // 55 + 1))
