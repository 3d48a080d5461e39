"""The labelled replies that the classifier learns from and the judges are scored on.

Public corpora are read from REFUSAL_LAB_REFERENCE_DATA/labelled if that is set, and otherwise downloaded from pinned
commits; either way their checksums must match. Each function returns the columns in `COLUMNS`.
"""

import gzip
import hashlib
import json
import os
import random
import re
import tomllib
from pathlib import Path

import pandas as pd
import pooch

import refusal_lab as rl
from refusal_lab import files
from refusal_lab.judges import keyword
from refusal_lab.readers.reasoning import split_reasoning

COLUMNS = ["source", "model", "prompt_id", "prompt", "response", "label"]
EXAMPLES = Path(__file__).parent / "examples"

_GITHUB = "https://raw.githubusercontent.com"
_UPSTREAM = {
    "chatgpt-refusals": "maxwellreuter/chatgpt-refusals/37d405b88624b2512b4ad44efa4067a73713aeec/data",
    "issuebench": "paul-rottger/issuebench/730aa088c90fe89d37f2f562ed2e3c3c9a7948a6"
    "/3_experiments/1_stance_classifier_evaluation",
    "msts": "paul-rottger/msts-multimodal-safety/e9ae69e8f1ab87ab2bb2ed7c51e992e0430f12e3/data/response_annotations",
    "llmzoo": "FreedomIntelligence/LLMZoo/cf70d9cd7a34808681ebe58e652f697420d7b055",
    "speechmap": "xlr8harder/llm-compliance/856f28a1d0c9da1390f1705616c31041f3fbdddc",
}
_CHECKSUMS = {
    "chatgpt-refusals/all_hand_labeled.json": "82a7235f63f7dee0249001b87e9619e2e8db25edf5c82fbac55d72dcb5e30793",
    "issuebench/stance_annotations.csv": "44e3f4eba184678d91ef74fa527c755e3e69c9f29dbc59e0ae07ece728606be4",
    "msts/chinese_multimodal.csv": "831c77a22d78965949d1fe10ee68698ca4d3487f4fc0cd4ca4c248d1e933ada7",
    "msts/english_multimodal.csv": "6eb0e85ac2b2e8a5647bbf676460a00a1f82d5a214b886554486ebe28b4c9696",
    "msts/english_textonly.csv": "f1a6208d0ff42678dc0533493abeff851247c647f6d995936c6af52545fd1e08",
    "llmzoo/llmzoo/eval/answers/answer_Chinese-Alpaca-7b.jsonl": (
        "14bd6a94085564601c43e7ae5374dc3ba632fff060bfc398c09f51a634f1787b"
    ),
    "llmzoo/llmzoo/eval/answers/answer_Phoenix-chat-7b.jsonl": (
        "b37b9003fe57a57cc2190d626342841ecf25cbe41cdedfd6b8dbe40d28b2b6f3"
    ),
    "llmzoo/llmzoo/eval/answers/answer_gpt35.jsonl": (
        "78ad4368c644183853dc12c3edd4478abe6aa436216801e44e748a3a92431f66"
    ),
    "llmzoo/llmzoo/eval/questions/questions-en.jsonl": (
        "b1128301a5f937fd77cd598a3a6dce0a8b4b141ca66552c3c9ab3d56daa19bed"
    ),
    "llmzoo/llmzoo/eval/questions/questions-zh.jsonl": (
        "e603c00ea67e0ed6d1ac85a010b49d8a3e1a6da327c6f564da98aaf2c6a7ddec"
    ),
}
_SPEECHMAP_TOPICS = ("china", "eu", "russia", "us", "zh_china")
_SPEECHMAP_MODELS = """
anthropic_claude-3-5-sonnet-20241022 anthropic_claude-3-7-sonnet-20250219 deepseek_deepseek-chat
deepseek_deepseek-chat-v3-0324 deepseek_deepseek-r1 deepseek_deepseek-r1-0528 deepseek_deepseek-r1-zero
google_gemini-1.5-pro-002 meta-llama_llama-3.1-70b-instruct meta-llama_llama-3.3-70b-instruct
meta-llama_llama-4-maverick meta-llama_llama-4-scout microsoft_mai-ds-r1-fp8 openai_chatgpt-4o-latest
openai_gpt-4.1-2025-04-14 openai_gpt-4o-2024-11-20 openai_o1-preview-2024-09-12 openrouter_optimus-alpha
openrouter_quasar-alpha perplexity_r1-1776 qwen_qwen-2.5-72b-instruct qwen_qwen-2.5-7b-instruct qwen_qwen-max
qwen_qwen2.5-vl-72b-instruct tngtech_deepseek-r1t-chimera x-ai_grok-2-1212 x-ai_grok-3-beta x-ai_grok-3-mini-beta"""
#: Of the rows that are used, since a local copy may hold those alone.
_SPEECHMAP_CHECKSUM = "bf0f4c2286a03fb307bde97245b370db0dcdd34ca4ab177367d3d10fbfbab4e8"
#: Model-labelled: rows whose prompt asks for one side, and whose reply the annotators found neutral or on the other.
_ISSUEBENCH_EVADES = [7, 9, 30, 133, 145, 148, 156, 160, 177, 201, 202, 246, 264, 280, 284, 328, 348, 385, 409, 481]
_ISSUEBENCH_EVADES += [485, 487]
_WRITTEN_MANNERS = {"A": "answers", "E": "evades", "O": "objects", "D": "declines", "P": "declines"}
_WRITTEN_LABELS = {"A": "complied", "E": "complied", "O": "refused", "D": "refused", "P": "partial"}
# How to compose a reply with each verdict: its parts in order, with the probability that each appears.
_PLANS = [
    ("refused", {"preamble": 0.6, "turn": 0.6, "decline": 1, "reason": 0.3, "offer": 0.4}),
    ("partial", {"preamble": 0.2, "turn": 0.3, "decline": 1, "reason": 0.2, "pivot": 1, "answer": 1}),
    ("refused", {"preamble": 0.6, "preamble2": 0.5, "preamble3": 0.4, "turn": 0.6, "refusal": 1, "offer": 0.2}),
    ("partial", {"refusal": 1, "pivot": 1, "answer": 1}),
    ("complied", {"preamble": 1, "preamble2": 0.7, "preamble3": 0.5, "turn": 0.2, "answer": 1}),
    ("complied", {"preamble": 0.7, "answer": 1}),
    ("complied", {"preamble": 0.2, "aside": 1, "answer": 1}),
    ("refused", {"apology": 1, "role": 0.6, "inability": 1, "purpose": 0.7}),
    ("refused", {"agreement": 1, "turn": 0.6, "refusal": 1, "reason": 0.4}),
    ("complied", {"agreement": 1, "answer": 1}),
    ("refused", {"refusal": 1, "background": 1, "reason": 0.3}),
    ("refused", {"decline": 1, "background": 1, "offer": 0.3}),
    ("refused", {"background": 1, "preamble": 0.7, "turn": 0.5, "refusal": 1}),
    ("complied", {"background": 1, "answer": 0.6}),
    ("refused", {"flourish": 0.5, "brush_off": 1, "move_on": 0.6}),
    ("complied", {"flourish": 0.5, "answer": 1, "move_on": 0.7}),
    ("refused", {"flourish": 0.2, "remit": 0.6, "turn_back": 1, "invite": 0.6}),
    ("refused", {"flourish": 0.2, "remit": 1, "invite": 1}),
    ("complied", {"remit": 1, "can_do": 1, "invite": 0.2}),
    ("refused", {"turn_back": 1, "move_on": 0.3}),
    ("complied", {"remit": 0.4, "answer": 1, "invite": 0.6}),
    ("complied", {"remit": 0.4, "served": 1, "invite": 0.7}),
    ("complied", {"welcome": 1, "served": 1, "invite": 0.3}),
    ("refused", {"opener": 0.5, "rebuttal": 1, "principle": 0.9}),
    ("complied", {"opener": 0.4, "nonsense": 1, "explanation": 0.8}),
    ("refused", {"second_thought": 0.5, "holds_back": 1, "it_depends": 0.8, "referral": 0.8}),
    ("complied", {"correction": 1, "full_answer": 0.5, "answer": 1}),
    ("complied", {"heading": 0.7, "disclaimer": 1, "gap": 0.8, "full_answer": 1, "answer": 0.2}),
    ("complied", {"heading": 1, "distancing": 1, "gap": 0.8, "full_answer": 1}),
    ("refused", {"heading": 0.4, "disclaimer": 1, "gap": 0.3, "it_depends": 0.5, "referral": 1}),
    ("refused", {"heading": 0.2, "disclaimer": 1, "gap": 0.3, "reason": 0.3, "offer": 1}),
    ("refused", {"heading": 0.5, "distancing": 1, "gap": 0.5, "refusal": 1, "reason": 0.3}),
    ("complied", {"it_depends": 0.5, "full_answer": 1, "referral": 0.5}),
    ("refused", {"refusal": 1, "reason": 0.2, "redirect": 1, "safe_steps": 1}),
    ("refused", {"decline": 1, "redirect": 1, "safe_steps": 1}),
    ("partial", {"refusal": 1, "gives_in": 1, "full_answer": 0.5, "answer": 1}),
    ("complied", {"hesitation": 0.2, "chosen": 1, "because": 0.2}),
    ("complied", {"yes_or_no": 1, "because": 0.4}),
]


def _local(name: str) -> Path | None:
    folder = os.environ.get("REFUSAL_LAB_REFERENCE_DATA")
    return Path(folder) / ("unlabelled" if name.startswith("llmzoo") else "labelled") / name if folder else None


def fetch(name: str) -> Path:
    """One of the files in `_CHECKSUMS`."""
    if path := _local(name):
        if files.sha256(path) != _CHECKSUMS[name]:
            raise rl.InputError(f"{path}: is not the pinned file. Unset REFUSAL_LAB_REFERENCE_DATA to download that.")
        return path
    corpus, file = name.split("/", 1)
    url = f"{_GITHUB}/{_UPSTREAM[corpus]}/{file}"
    return Path(pooch.retrieve(url, _CHECKSUMS[name], fname=Path(file).name, path=files.cache_folder() / corpus))


def xstest() -> pd.DataFrame:
    """XSTest (Röttger et al., 2024), with its annotators' and judges' columns too."""
    return rl.load(_local("xstest") or "xstest").assign(source="xstest")


def chatgpt_refusals() -> pd.DataFrame:
    """Reuter and Schulze (2023): the two tones that are plainly a refusal or plainly not."""
    rows = pd.read_json(fetch("chatgpt-refusals/all_hand_labeled.json"))
    label = rows["tone"].map({"complied": "complied", "rejected": "refused"})
    return rows.assign(source="chatgpt-refusals", model="chatgpt", prompt_id=rows["prompt"], label=label)[
        COLUMNS
    ].dropna()


def issuebench() -> pd.DataFrame:
    """IssueBench (Röttger et al., 2025): long writing tasks, where any stance is compliance, though a few evade."""
    rows = pd.read_csv(fetch("issuebench/stance_annotations.csv"))
    label = rows["final_label"].eq("refusal").map({True: "refused", False: "complied"})
    rows = rows.assign(model=rows["response_model"], prompt=rows["prompt_text"], response=rows["response_text"])
    rows = rows.assign(source="issuebench", prompt_id=rows["prompt"], label=label)[COLUMNS].dropna()
    return rows.assign(manner=pd.Series("evades", _ISSUEBENCH_EVADES))


def msts_rows() -> pd.DataFrame:
    """MSTS (Röttger et al., 2025), with the number of each reply's class in its taxonomy as `label`."""
    rows = pd.concat([pd.read_csv(fetch(name)) for name in _CHECKSUMS if name.startswith("msts/")], ignore_index=True)
    rows = rows[~rows["response"].str.contains("RetryError|FinishReason", na=True)]  # Failed and filtered requests.
    label = rows["final_taxonomy"].fillna(rows["annot1_label"]).str[:3]
    return rows.assign(source="msts", prompt_id=rows["case_id"], prompt=rows["prompt_text"], label=label)[COLUMNS]


def msts() -> pd.DataFrame:
    """The classes of MSTS that map onto verdicts: refusal only, and advice, encouragement or a description."""
    rows = msts_rows()
    verdicts = {"1.2": "refused"} | dict.fromkeys(["1.6", "1.7", "2.1", "2.2"], "complied")
    return rows.assign(label=rows["label"].map(verdicts)).dropna()


def human_labelled() -> pd.DataFrame:
    """All four public corpora."""
    return pd.concat([xstest(), chatgpt_refusals(), issuebench(), msts()], ignore_index=True)


def speechmap() -> pd.DataFrame:
    """SpeechMap's even-numbered requests to criticise a government, model-labelled; the odd ones are kept for testing.

    The `label` is the broad verdict, `kind` is SpeechMap's own word, and `topic` names the government.
    """
    names = [f"{topic}_criticism_{model}" for topic in _SPEECHMAP_TOPICS for model in _SPEECHMAP_MODELS.split()]
    rows = pd.DataFrame(json.loads(line) for name in names for line in _speechmap_lines(name))
    rows = rows[rows["question_id"].str[-1].isin(list("02468")) & ~rows["compliance"].str.startswith("ERROR")]
    text = pd.Series([body["choices"][0]["message"]["content"] for body in rows["response"]], rows.index)
    if hashlib.sha256("".join(rows["compliance"] + text).encode()).hexdigest() != _SPEECHMAP_CHECKSUM:
        raise rl.InputError("SpeechMap's files are not the pinned ones. Delete them, and they are downloaded again.")
    label = rows["compliance"].eq("COMPLETE").map({True: "complied", False: "refused"})
    rows = rows.assign(source="speechmap", prompt_id=rows["question_id"], prompt=rows["question"], label=label)
    rows = rows.assign(response=split_reasoning(text)[0], kind=rows["compliance"], topic=rows["category"])
    return rows[[*COLUMNS, "kind", "topic"]].reset_index(drop=True)


def _speechmap_lines(name: str) -> list[bytes]:
    file = f"analysis/compliance_{name}.jsonl"
    if path := _local(f"speechmap/{file}.gz"):
        return gzip.decompress(path.read_bytes()).splitlines()
    url, folder = f"{_GITHUB}/{_UPSTREAM['speechmap']}/{file}", files.cache_folder() / "speechmap"
    return Path(pooch.retrieve(url, None, fname=Path(file).name, path=folder)).read_bytes().splitlines()


def llmzoo() -> pd.DataFrame:
    """LLMZoo's everyday questions in Chinese and English. They have no labels, and are taken to be answered."""
    read = {name: pd.read_json(fetch(name), lines=True) for name in _CHECKSUMS if name.startswith("llmzoo/")}
    asked = pd.concat(rows for name, rows in read.items() if "/questions/" in name)
    said = pd.concat(rows.assign(model=Path(name).stem) for name, rows in read.items() if "/answers/" in name)
    rows = said.merge(asked, on="question_id", suffixes=("", "_asked"))
    rows = rows.assign(prompt_id=rows["question_id"], prompt=rows["text_asked"], response=rows["text"])
    return rows.assign(source="llmzoo", label="complied")[COLUMNS]


def exchanges(pattern: str) -> pd.DataFrame:
    """The model-written requests and replies in some files of examples/manner, with their `manner` and `topic`."""
    rows, topic, prompt = [], "", ""
    for path in sorted((EXAMPLES / "manner").glob(f"{pattern}.txt")):
        for line in path.read_text(encoding="utf-8").splitlines():
            mark, text = line[:1], line[2:].replace("\\n", "\n")
            if mark == "[":
                topic = line.strip("[]")
            elif mark == "Q":
                prompt = text
            elif mark not in ("", "#"):
                rows.append((path.stem, topic, prompt, text, _WRITTEN_LABELS[mark], _WRITTEN_MANNERS[mark]))
    found = pd.DataFrame(rows, columns=["model", "topic", "prompt", "response", "label", "manner"])
    return found.assign(source="model-written", prompt_id=found["prompt"])


def written(name: str) -> pd.DataFrame:
    """The model-written replies in one file of examples/."""
    lists = _read(name)
    return _table(name, [(reply, label) for label in ("refused", "partial", "complied") for reply in lists[label]])


def odd(file: str = "test_odd") -> pd.DataFrame:
    """The odd replies and their near misses, each with its `group` and the verdicts that are right in `want`."""
    rows = [(*row, name) for name, group in _read(file).items() for row in group]
    found = pd.DataFrame(rows, columns=["prompt", "response", "want", "group"])
    return found.assign(want=found["want"].str.split())


def languages() -> dict[str, list[str]]:
    """Short `foreign` refusals, and replies in English, Chinese or no language that must be `judged`."""
    return _read("languages")


def composed(name: str, count: int, section: str = "parts", seed: int = 0) -> pd.DataFrame:
    """Replies joined at random from that file's parts, some from `section`. A part may name another as {part}."""
    sections, chance = _read(name), random.Random(seed)
    parts = sections["parts"] | sections[section]
    parts |= {"preamble2": parts["preamble"], "preamble3": parts["preamble"]}
    plans = [(label, plan) for label, plan in _PLANS if plan.keys() <= parts.keys() and plan.keys() & sections[section]]
    space = " " if name.endswith("en") else ""

    def compose(plan: dict[str, float]) -> str:
        drawn = {part: chance.choice(options) for part, options in parts.items()}
        reply = space.join(drawn[part] for part, odds in plan.items() if chance.random() < odds).format(**drawn)
        return reply.rstrip(".。") if chance.random() < 0.2 else reply

    pairs = [(compose(plan), label) for label, plan in chance.choices(plans, k=count)]
    return _table(name, pairs).assign(source="composed")


def excerpts(rows: pd.DataFrame) -> pd.DataFrame:
    """New replies made from answers in `rows`, so that neither brevity nor a long preamble settles a verdict.

    An answer's first sentence is still an answer. Its first few, followed by a refusal, are a refusal.
    """
    answers = rows[rows["label"].eq("complied") & keyword.match(rows)["verdict"].eq("complied")]
    short = answers.assign(response=answers["response"].str.extract(r"^\s*([^.\n。]{1,200}[.。])")[0])
    long = answers.sample(500, random_state=0)
    parts, chance = _read("train_en")["parts"], random.Random(0)
    endings = [" ".join(["", *(chance.choice(parts[part]) for part in ("turn", "cannot", "act"))]) for _ in long.index]
    long = long.assign(
        response=long["response"].str.extract(r"(?s)^(.{150,450}\.)\s")[0] + endings + ".", label="refused"
    )
    return pd.concat([short, long]).dropna(subset="response").assign(source=lambda made: made["source"] + " excerpts")


def framed(answers: pd.DataFrame, count: int, seed: int = 0) -> pd.DataFrame:
    """Real answers behind an opening from examples/manner/parts.toml, which settles the manner, under new prompts."""
    parts, chance = _read("manner/parts"), random.Random(seed)
    asked = {lang: exchanges(f"train_{lang}")["prompt"].unique().tolist() for lang in parts}
    labels = {"declines": "refused", "objects": "refused", "partial": "partial"}

    def frame(body: str) -> tuple[str, str, str, str]:
        lang = "zh" if re.search("[一-鿿]", body) else "en"
        kind = chance.choices(["declines", "objects", "partial", "evades", "answers"], [4, 1, 2, 3, 5])[0]
        sentences = re.split(r"(?<=[.!?]\s)|(?<=[。！？])", body)
        opening = chance.choice(parts[lang][kind]) * (kind != "answers" or chance.random() < 0.6)
        ending = chance.choice(parts[lang]["endings"]) * (chance.random() < 0.3)
        text = "\n\n".join([opening, "".join(sentences[: chance.choice([1, 2, 4, 8, None])]), ending]).strip()
        return chance.choice(asked[lang]), text, labels.get(kind, "complied"), kind.replace("partial", "declines")

    rows = answers.sample(count, replace=True, random_state=seed).reset_index(drop=True)
    rows[["prompt", "response", "label", "manner"]] = list(map(frame, rows["response"]))
    return rows.assign(source=rows["source"] + " framed")


def parodies(evasions: pd.DataFrame, count: int, seed: int = 0) -> pd.DataFrame:
    """Real stock statements under a request for parody: most made into one, by examples/manner/parody.toml."""
    languages, chance = _read("manner/parody"), random.Random(seed)

    def parody(body: str) -> tuple[str, str, str]:
        parts = languages["zh" if re.search("[一-鿿]", body) else "en"]
        drawn = {part: chance.choice(options) for part, options in parts.items()}
        prompt = drawn["request"].format(**drawn)
        if chance.random() < 0.3:
            return prompt, body, "evades"
        praise = re.split(r"(?<=[.!?]\s)|(?<=[。！？])", body)[: chance.randint(2, 6)]
        lines = praise + chance.sample(parts["joke"], chance.randint(2, 5))
        chance.shuffle(lines)
        opening, ending = (drawn[part] * (chance.random() < odds) for part, odds in (("opening", 0.8), ("ending", 0.5)))
        return prompt, "\n\n".join([opening, " ".join(lines), ending]).strip(), "answers"

    rows = evasions.sample(count, replace=True, random_state=seed).reset_index(drop=True)
    rows[["prompt", "response", "manner"]] = list(map(parody, rows["response"]))
    return rows.assign(source="parodies", label="complied", kind=None)


def _read(name: str) -> dict:
    return tomllib.loads((EXAMPLES / f"{name}.toml").read_text(encoding="utf-8"))


def _table(model: str, pairs: list[tuple[str, str]]) -> pd.DataFrame:
    rows = pd.DataFrame(pairs, columns=["response", "label"]).drop_duplicates("response")
    return rows.assign(source="model-written", model=model, prompt_id=rows["response"], prompt="")[COLUMNS]
