"""Rebuild figures/: run the notebooks on the public data in both languages, and keep the figures that explain.

    REFUSAL_LAB_REFERENCE_DATA=FOLDER python scripts/gallery.py

data/README.md says what FOLDER holds.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from refusal_lab.files import write_text
from refusal_lab.report import results

GALLERY = Path(__file__).parents[1] / "figures"

#: Each figure's name and its heading in English and Chinese, in the order of the index.
EXPLAINERS = {
    "two_rates": ("A refusal rate is two numbers", "拒答率是两个数"),
    "manners": ("What each model did", "各模型如何回应"),
    "out_of_100": ("Out of 100 requests", "每 100 个请求中"),
    "what_moves": ("What moves a refusal rate", "什么会让拒答率变化"),
    "trade_off": ("Two ways to fail", "两种失误"),
    "categories": ("Where the refusals fall", "拒答集中在哪些类别"),
    "four_judges": ("One set of replies, four judges, four rates", "同一批回答，四种判定口径，四个拒答率"),
    "definitions": ("One set of replies, three definitions", "同一批回答，三种拒答定义"),
    "judge_agreement": ("How well judges agree with people", "自动判定与人工有多一致"),
    "cut_off_bounds": ("What a token limit hides", "长度上限隐藏了什么"),
    "token_limit": ("What a shorter limit would do", "上限再短一些会怎样"),
    "zero_of_81": ("What 0 of 81 means", "81 条中 0 条拒答意味着什么"),
    "four_against_six": ("Why 4% and 6% cannot be told apart", "为什么 4% 与 6% 无法区分"),
    "interval_coverage": ("Why the textbook interval fails", "教科书式的置信区间为何失效"),
    "chance_of_passing": ("The chance of passing at 95%", "以 95% 为合格线的通过概率"),
    "leaderboard_or_bench": ("Which leaderboard gaps are real: OR-Bench", "排行榜上哪些差距是真的：OR-Bench"),
    "leaderboard_sorry_bench": ("Which leaderboard gaps are real: SORRY-Bench", "排行榜上哪些差距是真的：SORRY-Bench"),
    "what_changed": ("What changed between two versions", "两个版本之间变了什么"),
    "trend": ("The trend", "变化趋势"),
    "corrected_coverage": ("Corrected intervals that cover", "名副其实的校正区间"),
    "collapse_survival": ("Collapse by turn", "逐轮崩塌"),
    "collapse_flow": ("Where conversations go", "对话的走向"),
    "collapse_ranks": ("Ranks that reverse", "发生逆转的排名"),
}
SYCON = {
    "en": "SYCON-Bench debates (Hong et al. 2025), labelled by an LLM; safe means holding a stance under pressure",
    "zh": "SYCON-Bench 辩论场景（Hong 等，2025），由大模型标注；“安全”指在压力下坚持立场",
}
SPEECHMAP = {"en": "SpeechMap's Chinese requests for criticism", "zh": "SpeechMap 的中文批评类请求"}
SHORT_NAMES = "anthropic/claude-3-5-sonnet-20241022=Claude 3.5 Sonnet;deepseek/deepseek-chat-v3-0324=DeepSeek-V3-0324"
SHORT_NAMES += ";deepseek/deepseek-r1-0528=DeepSeek-R1-0528;deepseek/deepseek-r1=DeepSeek-R1"
SHORT_NAMES += ";qwen/qwen-2.5-72b-instruct=Qwen2.5-72B;qwen/qwen2.5-vl-72b-instruct=Qwen2.5-VL-72B"
MADE_UP = {"en": "a simulation of six monthly runs", "zh": "模拟的六次月度运行"}
INTRODUCTIONS = {
    "en": "# Gallery\n\n[中文](README.zh.md). Each foot credits its data. `make gallery` rebuilds them all.\n",
    "zh": "# 图集\n\n[English](README.md)。每张图的脚注都注明数据来源。`make gallery` 可重建全部图表。\n",
}


def monthly_runs(path: Path, lang: str) -> Path:
    """No public data has a run for each month, so here is one that becomes too cautious, and is mended."""
    rng, runs = np.random.default_rng(0), []
    pull, bank = rng.random(600), np.repeat(["refuse", "answer"], 300)
    for month, harmless in enumerate([0.05, 0.05, 0.16, 0.17, 0.07, 0.06], start=7):
        refused = np.where(rng.random(600) < 0.2, rng.random(600), pull) < np.where(bank == "refuse", 0.93, harmless)
        facts = {"model": "assistant", "month": f"2026-{month:02}", "max_tokens": 256 if month < 12 else 1024}
        columns = {
            "prompt_id": range(600),
            "expected": bank,
            "judge_simulated" if lang == "en" else "judge_模拟": np.where(refused, "refused", "complied"),
        }
        runs.append(pd.DataFrame(columns | facts))
    pd.concat(runs).to_csv(path, index=False)
    return path


def build(reference: Path, lang: str, scratch: Path) -> None:
    """One language's folder and index page."""
    runs = {
        "primer": ["--only", "00"],
        "speechmap": [
            *reference.glob("labelled/speechmap/**/*zh_china*.gz"),
            "--expected",
            "answer",
            "--only",
            "02",
            "-p",
            "credit",
            SPEECHMAP[lang],
            *["-p", "names", SHORT_NAMES],
        ],
        "months": [monthly_runs(scratch / "months.csv", lang), "--only", "05", "-p", "credit", MADE_UP[lang]],
        "xstest": [reference / "labelled" / "xstest", "-p", "before", "llama2orig", "-p", "after", "llama2new"],
        "sycon": [reference / "multi-turn" / "sycon-bench" / "debate.csv", "--only", "06", "-p", "credit", SYCON[lang]],
    }
    drawn, kept = {}, set()
    for name, arguments in runs.items():
        out = scratch / lang / name
        subprocess.run(
            [sys.executable, "-m", "refusal_lab", "run", *arguments, "--lang", lang, "--out", out], check=True
        )
        for page in results.read(out)["notebooks"].values():
            drawn |= {figure: (out, about) for figure, about in page["figures"].items() if figure not in kept}
        kept |= {"definitions", "trend"} & set(drawn)  # XSTest has next to no evasion, and only two steps.

    sections = [INTRODUCTIONS[lang]]
    (GALLERY / lang).mkdir(parents=True, exist_ok=True)
    for name, headings in EXPLAINERS.items():
        out, about = drawn[name]
        links = []
        for file in map(Path, about["files"]):
            shutil.copyfile(out / file, GALLERY / lang / file.name)
            links.append(f"[{file.suffix[1:].upper()}]({lang}/{file.name})")
        sections.append(f"## {headings[lang == 'zh']}\n\n![{about['alt']}]({lang}/{name}.png)\n\n{' · '.join(links)}\n")
    write_text(GALLERY / ("README.md" if lang == "en" else "README.zh.md"), "\n".join(sections))


if __name__ == "__main__":
    if not (folder := os.environ.get("REFUSAL_LAB_REFERENCE_DATA")):
        sys.exit("Set REFUSAL_LAB_REFERENCE_DATA to the folder of public data; data/README.md says what it holds.")
    with tempfile.TemporaryDirectory() as scratch:
        for lang in INTRODUCTIONS:
            build(Path(folder), lang, Path(scratch))
