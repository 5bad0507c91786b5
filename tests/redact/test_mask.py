import base64
import json
import random
import re
import string
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hist_bridge.redact import mask
from hist_bridge.render.quoting import printable

ALNUM = string.ascii_letters + string.digits
HEX = "0123456789abcdef"
UPPER = string.ascii_uppercase + "234567"
URLSAFE = ALNUM + "-_"
BASE64 = ALNUM + "+/"
ARMOUR = "PRIVATE KEY" + "-----"
BEGIN, END = f"-----BEGIN RSA {ARMOUR}", f"-----END RSA {ARMOUR}"


def noise(size, letters=ALNUM, seed=0):
    return "".join(random.Random(f"{size} {seed}").choices(letters, k=size))


def leaks(secret, text):
    size = min(len(secret), 8)
    return any(secret[at : at + size] in text for at in range(len(secret) - size + 1))


# The form of a key, and the length and letters of its secret part.
KEYS = {
    "Anthropic": ("sk-ant-api03-{}AA", 93, URLSAFE),
    "OpenAI": ("sk-proj-{}", 156, URLSAFE),
    "DeepSeek": ("sk-{}", 32, HEX),
    "Moonshot": ("sk-{}", 48, ALNUM),
    "SiliconFlow": ("sk-{}", 48, string.ascii_lowercase),
    "OpenRouter": ("sk-or-v1-{}", 64, HEX),
    "Zhipu": (noise(32, HEX) + ".{}", 16, ALNUM),
    "Google": ("AIza{}", 35, URLSAFE),
    "Google OAuth": ("ya29.{}", 120, URLSAFE),
    "xAI": ("xai-{}", 80, ALNUM),
    "Groq": ("gsk_{}", 52, ALNUM),
    "Perplexity": ("pplx-{}", 48, ALNUM),
    "Hugging Face": ("hf_{}", 34, string.ascii_letters),
    "AWS id": ("AKIA{}", 16, UPPER),
    "AWS pair": ("AKIA" + noise(16, UPPER) + ",{}", 40, BASE64),
    "Azure": ("{}JQQJ99" + noise(26), 52, ALNUM),
    "Azure storage": ("AccountName=shop;AccountKey={}==;EndpointSuffix=x", 86, BASE64),
    "Azure link": ("https://files.invalid/a?sv=2024&sig={}%3D", 43, ALNUM),
    "Aliyun": ("LTAI{}", 20, ALNUM),
    "Tencent": ("AKID{}", 32, ALNUM),
    "Volcengine": ("AKLT{}", 43, ALNUM),
    "GitHub": ("ghp_{}", 36, ALNUM),
    "GitHub fine-grained": ("github_pat_{}", 82, ALNUM),
    "GitLab": ("glpat-{}", 20, URLSAFE),
    "Slack": ("xoxb-1234567890-1234567890-{}", 24, ALNUM),
    "Slack webhook": ("https://hooks.slack.com/services/T01/B02/{}", 24, ALNUM),
    "Discord": ("M" + noise(25) + ".Gab3de.{}", 38, URLSAFE),
    "Discord webhook": ("https://discord.com/api/webhooks/123456789012345678/{}", 68, URLSAFE),
    "Telegram": ("bot1234567890:AA{}", 33, URLSAFE),
    "Feishu": ("https://open.feishu.cn/open-apis/bot/v2/hook/{}", 36, HEX),
    "DingTalk": ("https://oapi.dingtalk.com/robot/send?access_token={}", 64, HEX),
    "WeCom": ("https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key={}", 36, HEX),
    "Entra": ("a1b8Q~{}", 34, ALNUM),
    "Fly.io": ("fo1_{}", 43, URLSAFE),
    "Meta": ("EAAB{}", 120, ALNUM),
    "SonarQube": ("sqp_{}", 40, HEX),
    "npm": ("npm_{}", 36, ALNUM),
    "PyPI": ("pypi-Ag{}", 150, URLSAFE),
    "Stripe": ("sk_live_{}", 24, ALNUM),
    "JWT": ("eyJ" + noise(33) + ".eyJ" + noise(50) + ".{}", 43, URLSAFE),
}
SURROUNDINGS = {
    "alone": lambda text: text,
    "in Chinese": lambda text: f"配置是{text}，别外传",
    "on its own line": lambda text: f"first\r\n{text}\r\nlast",
    "in JSON": lambda text: json.dumps({"out": f"first\n{text}\nlast"}),
    "in JSON twice": lambda text: json.dumps(json.dumps({"out": f"first\n{text}\nlast"})),
    "after escaped Chinese": lambda text: json.dumps(f"配置{text}"),
    "coloured": lambda text: f"out\x1b[1;32m{text}\x1b[0m",
    "coloured in JSON": lambda text: json.dumps(f"\x1b[32m{text}\x1b[0m"),
}
ASSIGNMENTS = [
    "export DB_PASSWORD={}",
    "DB_PASS='{}'",
    "MYSQL_PWD={} mysql",
    "SECRET_KEY_BASE={}",
    "OPENAI_API_KEY_2={}",
    "AMAP_KEY={}",
    "ENV API_TOKEN {}",
    "PASSWORD=${{PASSWORD:-{}}}",
    '$env:API_KEY = "{}"',
    "spring.datasource.password={}",
    "aws_secret_access_key = {}",
    "  password: {}",
    "client_secret: >-\n  {}",
    "- name: DB_PASSWORD\n  value: {}",
    '{{"name": "API_KEY", "value": "{}"}}',
    '{{"api_key": "{}"}}',
    '{{"accessToken":"{}","expires":1}}',
    "'password' => '{}',",
    'apiKey := "{}"',
    'api_key: str = "{}"',
    'const apiKey =\n  "{}";',
    'os.environ["API_KEY"] = "{}"',
    'os.getenv("API_KEY", "{}")',
    "process.env.JWT_SECRET || '{}'",
    'config.setPassword("{}");',
    "<password>{}</password>",
    "**Password:** `{}`",
    "Server=db;Uid=sa;Pwd={};Encrypt=true",
    "//registry.invalid/:_authToken={}",
    "machine db login me password {}",
    "CREATE USER app IDENTIFIED BY '{}';",
    "ALTER ROLE app WITH PASSWORD '{}';",
    "the password is {}",
    "deploy --token {} --force",
    "deploy --api-key={}",
    "mysql -u root -p{} shop",
    "sshpass -p '{}' ssh db",
    "redis-cli -h db -a {} ping",
    "docker login -u me -p {}",
    "curl -s -u me:{} db.invalid",
    "curl --user 'me:{}' db.invalid",
    "postgres://app:{}@db.invalid/shop",
    "smtp://me@shop.invalid:{}@mail.invalid",
    "redis://:{}@db.invalid:6379",
    "https://{}@code.invalid/shop.git",
    "app:{}@tcp(db:3306)/shop",
    "Authorization: Bearer {}",
    'curl -H "authorization: Basic {}=="',
    '{{"Authorization": "{}"}}',
    "x-api-key: {}",
    "Cookie: theme=dark; sid={}",
    "密码：{}",
    "数据库密码是{}，端口不变",
    "密码改成“{}”",
    "密钥为 {}",
    "我的token是{}",
    "API Key：{}",
    "密码（测试环境）：{}",
    "| password | {} |",
    "password:\u00a0{}",
    "DB_PW={}",
    "CLOUD_SK={}",
    "API_KEYS={0},{0}",
    "API_KEY_MAPS={}",
    "JWT_SECRET_REFRESH={}",
    "GITLAB_PAT={}",
    "SCANNER_LOGIN ::= '{}'",
    "API key:\n{}",
    "api_key:\n  {}",
    "Token:\n\n```\n{}\n```",
    "    12\tAPI key:\n    13\t{}",
    "<apiToken>\n  {}\n</apiToken>",
    'if token == "{}":',
    'var apiToken string = "{}"',
    "gh secret set DEPLOY_TOKEN --body {}",
    "这是我的key {}",
    "用这个 key 试试 {}",
    "我的密钥在这里 {}",
    "here is the token for staging {}",
    "{} is my key",
    "{}  # the api key",
    "wandb login {}",
    "echo {} | docker login -u me --password-stdin",
]
INNOCENT = [
    "tests pass: `tests/test_joint_prior_ordered.py`",
    "tests pass: `pkg/k8s/jwt.go`",
    "Device token: `apps/push/src/apns2.rs`",
    f"pwd && rg -n {noise(24)}",
    f"git log --format='%(trailers:key=Fixes)' {noise(40, HEX)}..{noise(40, HEX, 1)}",
    "| **Password** | **Role** |",
    "| **with the old password** | **200** |",
    "Hash the password with what? → Argon2id is best",
    "name: Password\nname: City\nvalue: Area51North",
    "commit " + noise(40, HEX),
    "sha256:" + noise(64, HEX),
    f'{{"key": "{uuid.UUID(int=7**45)}"}}',
    f"cache_key = '{noise(32, HEX)}'",
    f'"integrity": "sha512-{noise(86, BASE64)}=="',
    f'"nextPageToken": "{noise(30)}"',
    "token = next(tokens)",
    "token = tokens[0]",
    "max_tokens=4096",
    "input_tokens: 123456789",
    "password: str",
    "password: string;",
    "password: Optional[str] = None",
    "password: SecretStr",
    "password: Incomplete",
    "private_key: ed25519.Ed25519PrivateKey",
    'RESET_PASSWORD = "RESET_PASSWORD"',
    'LOGIN_PASSWORD = "%s:%s" % pair',
    "{number:!0,password:!0,range:!0}",
    ":param password: When `True`, hide it",
    "arn:cloud:secrets:west-2:1111:secret:shop-db-3QNDmM",
    '"S3Key": "shop/5026-stage-150723_224258.war"',
    "authorization = base64.decodebytes(authorization)",
    "headers.Authorization = r9.headers.Authorization;",
    "Set-Cookie: lang=en; Max-Age=31536000",
    "sk-ecdsa-sha2-nistp256",
    "find /var/lib/mysql -print",
    "docker run --name mysql -p3306:3306 db",
    "密码是 bcrypt 加密的",
    "密码SHA256加密",
    "password: hashed",
    'api_key=os.environ["API_KEY"]',
    "API_KEY=os.getenv('API_KEY')",
    "connect(user=user, password=password)",
    "connect(password=db_password, port=5432)",
    "password = hashed",
    "self.password = settings.db.password",
    "password: req.body.password,",
    "secret = base64.b64decode(raw)",
    'print("password: " + password + "!")',
    'input("Password: ")',
    'if password == "":',
    '"password": "Enter your password"',
    '"password": "请输入密码"',
    "密码：至少八位",
    "密码使用 bcrypt 加密",
    "the password is incorrect",
    "DB_PASSWORD=${DB_PASSWORD}",
    "DB_PASSWORD=$DB_PASSWORD",
    "DB_PASSWORD=\nDB_HOST=db1.internal",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "API_KEY=<your key>",
    "API_KEY=your-api-key-here",
    "API_KEY=sk-" + "x" * 32,
    "PASSWORD_FILE=/run/secrets/db",
    "PWD=/home/me/shop2",
    "credentials: 'include'",
    "Authorization: Bearer $TOKEN",
    "Authorization: `Bearer ${token}`",
    "postgres://user:password@localhost/shop",
    "postgres://app:${PASSWORD}@db/shop",
    "http://localhost:3000/@vite/client",
    "ssh://git@code.invalid:22/shop.git",
    "task-runner-with-a-very-long-name",
    "sk-fading-circle-spinner-large",
    "hf_hub_download_with_retries_and_backoff",
    "mkdir -p build2024 && docker run -u 1000:1000 -p 8080:80 mysql",
    "mysql -u root -p shop2024",
    '"@prompts/password": "^4.0.10"',
    '"csrf-token": "1.0.0-beta.1"',
    "'password' => 'required|confirmed'",
    '"password": "varchar(255)"',
    "PWD=/Volumes/Work/app",
    'colorToken: "blue-500"',
    "this.secret=options",
    "return {\n  privateKey: curve25519Seed,\n  publicKey,\n};",
    "RENDER_PASS=forward",
    "PASSWORD_POLICY=strict",
    "PASSWORD_MIN_LENGTH=12",
    "token = makeRefreshTokenForUserSession(user)",
    "def generate_key(self) -> x25519.X25519PrivateKey:",
    'assert.Contains(t, output, "password="+expectedToken)',
    "cat /etc/passwd request_id=2026-01-27-" + noise(12, HEX),
    "restored from key: tools-linux-x64-" + noise(64, HEX),
    "fix the token refresh in " + noise(40, HEX),
    "令牌刷新的修复：" + noise(40, HEX),
    "the credential helper, see #discussion_r3316986192",
    "token limit reached, see req_" + noise(24),
    f"the key has the id {noise(24)}",
    f'{{"token": null, "cursor": "{noise(24)}"}}',
    f"the public key is {noise(43)}",
    "moved password hashing to Argon2id",
    "docker run -P nginx1 && sudo -s",
    "--- PASS: TestLogin2FA (0.01s)",
    f'if line == "{BEGIN}":\n    read()\nelif line == "{END}":',
]


@pytest.mark.parametrize("provider", KEYS)
def test_a_key_is_masked_wherever_it_stands(provider):
    form, size, letters = KEYS[provider]
    for seed in range(10):
        secret = noise(size, letters, seed)
        for place, surround in SURROUNDINGS.items():
            assert not leaks(secret, mask(surround(form.format(secret)))), place


@pytest.mark.parametrize("form", ASSIGNMENTS)
def test_only_the_value_of_an_assignment_is_masked(form):
    for seed in range(10):
        secret = noise(24, seed=seed)
        for place, surround in SURROUNDINGS.items():
            assert not leaks(secret, mask(surround(form.format(secret)))), place
    kept = re.sub(r"\[redacted:[a-z-]+\]", "", mask(form.format(secret)))
    assert kept == form.format("").replace("theme=dark; sid=", "").replace("Basic ==", "Basic ").replace("=,", "=")


@pytest.mark.parametrize(
    "password",
    [
        "swordfish",
        "hunter2",
        "123456",
        "P@ssw0rd!",
        "Admin@2024",
        "s3cr3t#$%x",
        "my_pw_2024",
        "supersecret",
        "hunter2secret",
    ],
)
@pytest.mark.parametrize(
    "form", ["DB_PASSWORD={}", "password: {}", '"password": "{}"', "密码：{}", "mysql://root:{}@db/shop", "mysql -p{}"]
)
def test_passwords_that_people_choose(form, password):
    assert mask(form.format(password)) == form.format("[redacted:password]")


@pytest.mark.parametrize(
    "form",
    [
        "DB_PASSWORD_READONLY={}",
        "GRAFANA_PASS={}",
        "the password for the db is {}",
        "the password was changed to {}",
        "数据库的密码改成了 {}",
        "Password:\n{}",
        "sqlcmd -S db -U sa -P '{}'",
        "ldapsearch -x -w {} -b dc=shop",
        "helm registry login db.invalid -u me -p {}",
        "echo {} | sudo -S make install",
        'ConvertTo-SecureString "{}" -AsPlainText',
        "auth=('admin', '{}')",
        "smtp.login('me', '{}')",
        "page.fill('#password', '{}')",
        "await pass.fill('{}');",
        "Set the password to {} → done",
        'if password == "{}":',
        "| **Password** | `{}` |",
        "the `password` is {}",
        "What is the password of the shop's database? → {}",
        "数据库密码是什么？ → {}\nWhich host? → db",
        "name: Password\ntype: textbox\nref: e12\nvalue: {}",
        "element: Password field\nref: e12\ntext: {}",
    ],
)
def test_a_password_in_a_place_made_for_one(form):
    for password in ("Gl4cier9xq", "Autumn2031!"):
        assert mask(form.format(password)) == form.format("[redacted:password]")


@pytest.mark.parametrize("sign", "!#$&*@^")
@pytest.mark.parametrize("place", [4, 21])
@pytest.mark.parametrize(
    "form", ['-H "Authorization: Bearer {}"', "The token is {}", "API_KEY={}", "api_key: {}", "/items?token={}&page=2"]
)
def test_a_token_with_signs_in_it_is_masked_to_its_end(form, place, sign):
    masked = mask(form.format(f"{noise(place)}{sign}{noise(20)}{sign}{noise(9)}"))
    assert re.sub(r"\[redacted:[a-z-]+\]", "{}", masked) == form


@pytest.mark.parametrize("tail", ["&example", "#your-files", "@github.com/acme/shop.git"])
def test_words_after_a_sign_do_not_make_a_token_a_placeholder(tail):
    assert not leaks(noise(24), mask(f"https://files.invalid/a?sig={noise(24)}{tail}"))


@pytest.mark.parametrize(
    "text",
    [
        'DB_PASSWORD="Vq7mZt42.go"',
        "postgres://me:Vq7mZt42/x.ab@db",
        "apiKey = `Vq7mZt42`",
        "API_KEY=Vq7mZt42!pLw9Xk3",
        "token = `Vq7mZt42/TvjL3nQpZq8.ab`",
        "pwd 改成 Vq7mZt42Xw4Rt9k6TvjL3n",
    ],
)
def test_a_secret_that_looks_like_a_file_or_has_an_everyday_name(text):
    assert "Vq7mZt42" not in mask(text)


def test_a_token_ends_before_the_next_command():
    assert mask(f"curl -H Authorization:{noise(24)}&&make") == "curl -H Authorization:[redacted:token]&&make"


@pytest.mark.parametrize("command", [";make test", "&&npm run build", ";./run.sh -v", ";export A=1", ";cd /srv;ls"])
@pytest.mark.parametrize("password", ["hunter2X9", "ab;Xk29", "ab"])
def test_a_command_that_is_joined_to_a_password_stays(password, command):
    assert mask(f"export DB_PASSWORD={password}{command}") == f"export DB_PASSWORD=[redacted:password]{command}"


@pytest.mark.parametrize(
    ("form", "password"),
    [
        ("DB_PASSWORD={}\nDB_HOST=db", "hunter2;make"),
        ("DB_PASSWORD={} # staging", "hunter2;make"),
        ("DB_PASSWORD={} DB_HOST=db", "hunter2;make"),
        ("DB_PASSWORD='{}'", "hunter2;make test"),
        ("DB_PASSWORD={} make test", "hunter2;Xk29"),
        ("DB_PASSWORD={} make test", "hunter2;makes"),
        ("UID=sa;PWD={} is the login", "hunter2;make"),
        ("the password is {} for now", "hunter2;make"),
    ],
)
def test_a_semicolon_in_a_password(form, password):
    assert mask(form.format(password)) == form.format("[redacted:password]")


@pytest.mark.parametrize(
    "form",
    [
        *("pass: {}", "pass={}", "the pass is {}", "new pass {}", "- user me\n- pass {}", "db for tests pass: {}"),
        *("audit pass: {}", "✅ pass: {}", "for the tests pass={}"),
    ],
)
@pytest.mark.parametrize("password", [noise(32, HEX), uuid.UUID(int=7**45), noise(24)])
def test_a_password_that_looks_like_an_id(form, password):
    assert mask(form.format(password)) == form.format("[redacted:password]")


def test_a_field_called_pass_is_no_result():
    assert not leaks(noise(32, HEX), mask(f"<input name=pass value={noise(32, HEX)}>"))


def test_the_password_for_a_job_is_not_its_id():
    assert not leaks(noise(24), mask(f"the test pass for the nightly job: {noise(24)}"))


def test_a_plain_word_is_a_password_in_a_settings_file_and_a_variable_in_code():
    assert mask("[client]\nuser = root\npassword = sunrise") == "[client]\nuser = root\npassword = [redacted:password]"
    assert mask("user = root\npassword = sunrise") == "user = root\npassword = sunrise"


def test_an_ampersand_ends_a_password_only_before_another_setting():
    assert mask("DB_PASSWORD=P9&w=Xk29dLq") == "DB_PASSWORD=[redacted:password]"
    assert mask("/login?password=Xk29dLq&w=1") == "/login?password=[redacted:password]&w=1"


@pytest.mark.parametrize("kind", ["Secret", "ConfigMap"])
def test_the_values_of_a_kubernetes_secret(kind):
    manifest = "apiVersion: v1\ndata:\n  extra: {0}\n  .cfg: |\n    {0}\nkind: {1}\nmetadata:\n  name: shop-db1\n"
    other = "---\napiVersion: v1\nkind: ConfigMap\ndata:\n  region: west-2\n"
    shown = "[redacted:secret]" if kind == "Secret" else "c2hvcDpvcGVu"
    assert mask(manifest.format("c2hvcDpvcGVu", kind) + other) == manifest.format(shown, kind) + other


def test_a_value_whose_letters_happen_to_spell_a_telling_word():
    assert mask("Api-Token: Sk94HG7f6KB") == "Api-Token: [redacted:token]"


@pytest.mark.parametrize("text", INNOCENT)
def test_ordinary_text_stays(text):
    for surround in SURROUNDINGS.values():
        assert mask(surround(text)) == surround(text)


@pytest.mark.parametrize(
    "form", ["API key: {}", "here is my api key {}", "key 是 {}", "AMAP_KEY={}", "/geo?key={}&x=1"]
)
def test_a_key_that_looks_like_a_digest(form):
    assert mask(form.format(noise(32, HEX))) == form.format("[redacted:api-key]")


def test_a_marker_names_the_kind():
    keys = [KEYS[name][0].format(noise(43)) for name in ("JWT", "Fly.io", "Stripe")]
    assert mask(" ".join(keys)) == "[redacted:jwt] [redacted:token] [redacted:api-key]"


def test_a_uuid_is_a_secret_only_under_a_secret_name():
    value = uuid.UUID(int=7**45)
    assert mask(f"ARK_API_KEY={value} session={value}") == f"ARK_API_KEY=[redacted:api-key] session={value}"


@pytest.mark.parametrize("join", ["\n", "\r\n", "\\n", "\\\\n", "\n+", "\n    12→", '\\n" +\n  "', " "])
@pytest.mark.parametrize("part", [slice(None), slice(4), slice(2, None)], ids=["whole", "no end", "no beginning"])
def test_private_keys(join, part):
    lines = [noise(64, BASE64, seed) for seed in range(5)] + [noise(10) + "=="]
    masked = mask("Before: " + join.join([BEGIN, *lines, END][part]) + "\nThen we went on.")
    assert masked == "Before: [redacted:private-key]\nThen we went on."


def test_an_encrypted_key_cut_short_and_a_key_in_base64():
    body = noise(64, BASE64)
    assert mask(f"{BEGIN}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0F\n\n{body}") == "[redacted:private-key]"
    assert mask(base64.b64encode(f"{BEGIN}\n{body}".encode()).decode()) == "[redacted:private-key]"


def test_a_very_long_value_is_masked_to_its_end():
    assert mask(f'token="{noise(9000)}" next') == 'token="[redacted:token]" next'


CONTROLS = ["\0", "\x08", "\x7f", "\x9b", "\x1b[0m", "\x1b[01;31m\x1b[K", "\x1b]0;title\x07"]


@given(st.sampled_from(["ghp_{}", "DB_PASSWORD={}", "db://app:{}@db", "密码：{}"]), st.randoms(use_true_random=False))
def test_removing_controls_does_not_reassemble_a_secret(form, rng):
    secret = noise(36)
    characters = list(form.format(secret))
    for _ in range(rng.randint(1, 12)):
        characters.insert(rng.randint(0, len(characters)), rng.choice(CONTROLS))
    assert not leaks(secret, printable(mask("".join(characters))))


def jumble(rng):
    secrets = [form.format(noise(size, letters)) for form, size, letters in KEYS.values()]
    whole = [*secrets, *(form.format(noise(20)) for form in ASSIGNMENTS), *INNOCENT, BEGIN, END, *CONTROLS]
    pieces = []
    for piece in rng.choices(whole, k=rng.randint(1, 6)):
        cut = rng.randint(0, len(piece))
        pieces += [rng.choice([piece, piece, piece[:cut], piece[cut:]]), rng.choice(["", "", *" \n\"'\\=:@\ud83d中"])]
    return "".join(pieces)


def test_masking_twice_changes_nothing():
    rng = random.Random(1)
    for _ in range(1500):
        once = mask(jumble(rng))
        assert mask(once) == once


@given(st.text(st.characters(exclude_categories=["Cc"]), max_size=60), st.sampled_from(sorted(KEYS)))
def test_no_text_before_a_key_hides_it(before, provider):
    form, size, letters = KEYS[provider]
    secret = noise(size, letters)
    assert not leaks(secret, mask(f"{before} {form.format(secret)}"))
