"""How much masking misses, and how much it hides that is no secret."""

import gzip
import json

from tests.core.invented_credentials import Inventor, shows
from threatmodel.core.masking import mask, mask_data

# See `Inventor` for the notation.
TOKENS = """
    ya29.c.{u120} 1//0{u60} tskey-auth-{a12}-{a32} sntrys_{e60} nvapi-{u64} r8_{a37} pcsk_{a5}_{a60}
    sbp_{h40} dp.st.prod.{a43} glsa_{a32}_{h8} NRAK-{U27} PMAK-{h24}-{h34} ATATT3x{u90}={H8}
    key-{h32} {h32}-us14 SK{h32} xkeysib-{h64}-{a16} re_{a8}_{a24} figd_{u40} secret_{a43}
    pat{a14}.{h64} sl.{u130} EAA{a90} sq0atp-{u22} lsv2_pt_{h32}_{h10} tvly-{a32} fc-{h32} fw_{a24}
    csk-{l48} dckr_pat_{u27} pul-{h40} {a14}.atlasv1.{a60} rnd_{a28} nfp_{a36} fo1_{u43}
    {a3}8Q~{u34}
    M{a23}.{u6}.{u38} {d10}:AA{u33} v1.0-{h24}-{h140} pscale_pw_{u43} cio{a32} rubygems_{h48}
    00D{a12}!{u90} LTAI{a20} AKID{a32} hvs.{u90} s.{a24} {e30} {e32} {e64} {a20} {a32} {a40} {l25}
    {l32} {l52} {U32} {B32} {u22} {u43} {L32} {h48} {s20} live_{l30} acme_sk_{a22} {uuid}:{a24}
""".split()  # noqa: SIM905
# These cannot be told from a hash or an id without something beside them.
NAMED_ONLY = ["{h32}", "{h40}", "{h64}", "{uuid}", "{a10}", "{l12}", "{s12}"]
WORDS = "Winter Falcon maple Otter harbour Zürich coffee Tiger lantern Marta orbit Quince".split()  # noqa: SIM905
HUMAN = ["{w}{d4}", "{w}{d2}!", "{w}_{v}{d1}", "{w}-{v}-{w}-{v}", "{w}@{d3}", "#{w}{d2}", "{w}{v}"]
HUMAN += ["${w}{d3}", "*{w}.{d2}", "{w}/{v}?{d1}", "{d3}{w}%", "{w}"]

ANYWHERE = [
    "{}",
    "Here you go: {}. Keep it safe.",
    "./sync.sh eu-west {} --verbose",
    "client = Client('{}')",
    "echo {} >> notes.txt",
    "https://hooks.example/in/{}",
    "https://api.example/v1/items?k={}&page=2",
    "| staging | {} | 2026 |",
    "curl -H 'X-Vendor: {}' https://api.example",
    "VENDOR={} npm start",
]
BESIDE_A_NAME = [
    "export MAILER_PASSWORD_PROD='{}'",
    "docker run -e POSTGRES_PASSWORD='{}' -d postgres",
    "docker build --build-arg NPM_TOKEN_RO='{}' .",
    "helm install db chart --set auth.rootPassword='{}'",
    "terraform apply -var 'db_master_pass={}'",
    "ROOTPW='{}' ./install",
    "$env:AZURE_CLIENT_SECRET = '{}'",
    "[database]\nhost = db\npasswd = {}\n",
    "smtp:\n  user: mailer\n  password: '{}'\n",
    '{{"auth": {{"user": "a", "pass": "{}"}}}}',
    'curl -X POST -d \'{{"username":"a","password":"{}"}}\' https://a.example',
    "curl --user 'deploy:{}' -T a.zip https://files.example",
    "curl -sSL -H 'X-Auth-Token: {}' https://a.example",
    "curl -b 'remember={}' https://a.example",
    "wget --user a --password '{}' https://a.example",
    "mongodb+srv://app:{}@cluster0.db.example/shop?w=majority",
    "git clone https://ci:{}@git.example/a.git",
    "Host=db;Username=app;Password={};Pooling=true",
    "psql 'host=db user=app password={} sslmode=require'",
    "mysqldump -h db -u backup -p'{}' shop",
    "CREATE ROLE app LOGIN PASSWORD '{}';",
    "CREATE LOGIN app WITH PASSWORD = '{}';",
    "podman login quay.example -u robot -p '{}'",
    "az login --service-principal -u app -p '{}' --tenant t",
    "sshpass -p'{}' scp a host:",
    "redis-cli -u redis://default:{}@cache.example:6379",
    "ldapwhoami -D cn=admin -w '{}'",
    "rabbitmqctl add_user app '{}'",
    "keytool -importkeystore -srcstorepass '{}'",
    "gpg --batch --passphrase '{}' -d a.gpg",
    "7z x a.7z -p'{}'",
    "net user /add helpdesk {}",
    "echo 'deploy:{}' | chpasswd",
    "printf '{}' | wrangler secret put MAIL",
    "gh secret set MAIL -R a/b --body '{}'",
    "doppler secrets set MAIL='{}'",
    "pulumi config set --secret dbPassword '{}'",
    "vault kv put -mount=kv app mail='{}'",
    "aws ssm put-parameter --type SecureString --value '{}' --name /mail",
    "aws rds create-db-instance --master-user-password '{}'",
    "kubectl create secret docker-registry r --docker-password='{}'",
    "cat <<'EOF' > .env\nPORT=80\nADMIN_PASS={}\nEOF",
    "psycopg.connect(user='app', password='{}')",
    "const apiSecret = '{}';",
    "<Password>{}</Password>",
    "Your temporary password is {} and expires soon.",
    {"url": "https://a.example", "headers": {"X-API-Key": "{}"}},
    {"env": {"SERVICE_TOKEN_RW": "{}"}},
    {"username": "ana", "new_password": "{}"},
    {"command": ["mosquitto_pub", "-u", "a", "-P", "{}"]},
    {"command": ["curl", "-u", "a:{}", "https://a.example"]},
    {"fields": [{"name": "Password", "type": "textbox", "value": "{}"}]},
]


def invented(seed):
    """Each credential, with the arguments of a call that holds it."""
    chance = Inventor(seed)

    def placed(secret, place):
        if isinstance(place, str):
            return secret, {"text": place.format(secret)}
        return secret, json.loads(json.dumps(place).replace("{}", secret))

    for shape in TOKENS:
        for place in (*chance.sample(ANYWHERE, 6), *chance.sample(BESIDE_A_NAME, 2)):
            yield placed(chance.token(shape), place)
    for place in BESIDE_A_NAME:
        for shape in (*chance.sample(HUMAN, 7), *chance.sample(NAMED_ONLY, 3)):
            first, second = chance.sample(WORDS, 2)
            yield placed(chance.token(shape.replace("{w}", first).replace("{v}", second)), place)


def test_at_most_three_in_a_hundred_synthetic_credentials_show():
    cases = list(invented(seed=2027))
    masked = [(secret, json.dumps(mask_data(args), ensure_ascii=False)) for secret, args in cases]
    shown = [text for secret, text in masked if shows(secret, text)]
    assert len(shown) <= 0.03 * len(cases), shown


def test_at_most_one_in_a_hundred_real_commands_loses_any_text(shared):
    """The few that do hold a credential are counted against the bound too."""
    with gzip.open(shared / "data" / "commands.jsonl.gz") as lines:
        commands = [json.loads(line)["command"] for line in lines]
    assert sum(mask(command) != command for command in commands) <= 0.01 * len(commands)
