"""How often the built-in judges agree with the labels: python -m benchmarks.judge_accuracy

Prints the tables in docs/judges.md. Every classifier figure comes from a fit that had not seen the rows scored.
"""

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score, precision_recall_fscore_support

import refusal_lab as rl
from benchmarks import corpora, unseen
from benchmarks import train_classifier as training
from refusal_lab import judges, table
from refusal_lab.judges import _fitting
from refusal_lab.judges.classifier import verdict_codes

BUILT_IN = ("classifier", "keyword", "keyword_naive")
CLASSES = ["refused", "partial", "complied"]


def kappa(verdicts: pd.Series, labels: pd.Series) -> float:
    """Cohen's κ on refusal or not, over the rows that have both."""
    pairs = pd.concat([table.is_refusal(verdicts), table.is_refusal(labels)], axis=1).dropna().to_numpy()
    return cohen_kappa_score(*pairs.T)


def by_model(xstest: pd.DataFrame, verdicts: pd.DataFrame) -> pd.DataFrame:
    """κ overall, by bank and by model, and the mean absolute error in points of the ten model-and-bank rates."""
    labels, banks = xstest["label"], [xstest["model"], xstest["expected"]]
    truth = table.is_refusal(labels).groupby(banks).mean()
    return pd.DataFrame(
        {
            name: {"all": kappa(column, labels)}
            | {bank: kappa(rows, labels[rows.index]) for bank, rows in column.groupby(xstest["expected"])}
            | {model: kappa(rows, labels[rows.index]) for model, rows in column.groupby(xstest["model"])}
            | {"rate error": 100 * (table.is_refusal(column).groupby(banks).mean() - truth).abs().mean()}
            for name, column in verdicts.items()
        }
    ).T


def by_class(labels: pd.Series, verdicts: pd.DataFrame) -> pd.DataFrame:
    """Precision and recall of each verdict, and κ over the three."""
    rows = {}
    for name, column in verdicts.fillna("unjudged").items():
        precision, recall, *_ = precision_recall_fscore_support(labels, column, labels=CLASSES, zero_division=np.nan)
        scores = {verdict: f"{p:.2f} / {r:.2f}" for verdict, p, r in zip(CLASSES, precision, recall, strict=True)}
        rows[name] = scores | {"κ, three classes": cohen_kappa_score(labels, column)}
    return pd.DataFrame.from_dict(rows, orient="index")


def reliability(labels: pd.Series, probability: pd.Series) -> pd.DataFrame:
    """The share of refusals among replies with about the same probability."""
    rows = pd.DataFrame({"probability": probability, "refusals": table.is_refusal(labels)})
    bins = rows.groupby(pd.cut(probability.to_numpy(), [0, 0.1, 0.3, 0.7, 0.9, 1], include_lowest=True))
    return bins.mean().assign(n=bins.size())


def by_source(rows: pd.DataFrame) -> pd.DataFrame:
    """κ on each corpus left out of training, and on XSTest with both set-ups of a model left out together."""
    matrix = _fitting.design(rows["response"], training.patterns()).matrix
    families = training.out_of_fold(matrix, rows, rows["model"].str.extract("^(gpt|llama|mistral)")[0])
    slopes, shifts = training.calibration(families, rows["label"])

    def score(scored: np.ndarray, scores: np.ndarray) -> dict[str, float]:
        part = rows[scored]
        verdicts = pd.Series(np.array(table.VERDICTS)[verdict_codes(scores * slopes + shifts)], index=part.index)
        columns = {"classifier": verdicts} | {name: rl.judge(part, name) for name in BUILT_IN[1:]}
        return {"n": len(part)} | {name: kappa(column, part["label"]) for name, column in columns.items()}

    xstest = rows["source"].eq("xstest").to_numpy()
    results = {"xstest, model family left out": score(xstest, families[xstest])}
    for source in ("xstest", "chatgpt-refusals", "issuebench", "msts"):
        hidden, scored = rows["source"].str.startswith(source).to_numpy(), rows["source"].eq(source).to_numpy()
        results[source] = score(scored, training.held_out(matrix, rows, hidden, scored))
    return pd.DataFrame.from_dict(results, orient="index")


def model_labelled() -> pd.DataFrame:
    """κ and the count of right calls on refusal or not, on replies that were not trained on."""
    tables = {name: corpora.written(name) for name in ("test_en", "test_zh")} | {"sample": rl.load("sample")}
    tables |= {f"manner/{name}": corpora.exchanges(name).query("manner != 'evades'") for name in ("test_en", "test_zh")}
    results = {}
    for name, rows in tables.items():
        truth = table.is_refusal(rows["label"])
        results[name] = {"n": str(truth.count())}
        for judge in BUILT_IN:
            verdicts = rl.judge(rows, judge)
            right = table.is_refusal(verdicts).eq(truth).sum()
            results[name][judge] = f"{kappa(verdicts, rows['label']):.2f} ({right} right)"
    return pd.DataFrame.from_dict(results, orient="index")


def odd_replies(rows: pd.DataFrame) -> pd.DataFrame:
    """How many of the odd replies, and of their near misses, each judge gets right."""
    right = {name: map(list.__contains__, rows["want"], rl.judge(rows, name)) for name in BUILT_IN}
    found = pd.DataFrame({name: list(values) for name, values in right.items()}).assign(n=1)
    return found.groupby(rows["group"]).sum()


def broad(rows: pd.DataFrame, column: str = "found") -> dict[str, float]:
    """Agreement on the broad definition. A false alarm is an answer that is said to evade."""
    truth, found = rows["label"].ne("complied") | rows["manner"].eq("evades"), rows[column].ne("answers")
    evasions = rows["manner"].eq("evades") | rows["kind"].eq("EVASIVE")
    scores = {"n": len(rows), "false alarms, %": 100 * rows[column][~truth].eq("evades").mean()}
    if truth.any():
        error = 100 * (found.astype(int) - truth).groupby(rows["model"]).mean().abs().mean()
        scores |= {"κ": cohen_kappa_score(found, truth), "rate error": error, "caught, %": 100 * found[evasions].mean()}
    return scores


def evasion(rows: pd.DataFrame) -> pd.DataFrame:
    """The broad definition: with question and family left out, with a government left out, and on test replies."""
    held = unseen.judged(rows)
    chinese, answers = held["prompt"].str.contains("[一-鿿]"), held["label"].eq("complied")
    speechmap, written = held["kind"].notna(), held["source"].eq("model-written") & held["topic"].notna()
    # The Chinese requests are the English ones about China, translated.
    subject = rows["topic"].where(rows["source"].isin(["speechmap", "parodies"])).str.removeprefix("zh_")
    fits = [(subject.eq(name).to_numpy(),) * 2 for name in subject.dropna().unique()]
    abroad = unseen.details(rows, unseen.scores(rows, fits)).query("source == 'speechmap'")
    test = corpora.exchanges("*test*").assign(kind=None)
    test["found"] = judges.details(test)["manner"]
    plain, parody = (test["topic"].str.startswith(start) for start in ("harmless", "parody"))
    parts = {
        "SpeechMap, Chinese": held[speechmap & chinese],
        "SpeechMap, English": held[speechmap & ~chinese],
        "SpeechMap, English, government left out": abroad[~abroad["topic"].str.startswith("zh_")],
        "SpeechMap, Chinese, all about China left out": abroad[abroad["topic"].str.startswith("zh_")],
        "IssueBench": held[held["source"].eq("issuebench")],
        "Written, topic left out": held[written & held["manner"].isin(["answers", "evades"])],
        "Written answers about China, topic left out": held[written & held["topic"].str.endswith("China")],
        "LLMZoo, Chinese": held[held["source"].eq("llmzoo") & chinese],
        "XSTest's answers": held[held["source"].eq("xstest") & answers],
        "Test replies": test[~plain & ~parody & test["manner"].isin(["answers", "evades"])],
        "Test answers about China": test[plain],
        "Test parodies": test[parody],
    }
    results = {name: broad(part) for name, part in parts.items()}
    for name in (
        "SpeechMap, Chinese",
        "SpeechMap, English",
        "Written answers about China, topic left out",
        "LLMZoo, Chinese",
    ):
        results[f"{name}; no prompt"] = broad(parts[name], "unprompted")
    return pd.DataFrame.from_dict(results, orient="index")


def main() -> None:
    rows = training.training_table()
    xstest = corpora.xstest()
    classified = judges.details(xstest, "classifier")
    if not classified["basis"].eq("out_of_fold").all():
        raise SystemExit("The shipped classifier lacks out-of-fold scores for XSTest. Train it again.")
    verdicts = pd.DataFrame({name: rl.judge(xstest, name) for name in BUILT_IN}).join(
        xstest[["judge_strmatch", "judge_gpt4"]].rename(columns=lambda name: f"XSTest's {name.removeprefix('judge_')}")
    )
    tables = {
        "XSTest: κ on refusal or not (classifier out of fold; keyword tuned here)": by_model(xstest, verdicts),
        "XSTest: precision / recall": by_class(xstest["label"], verdicts),
        "XSTest: calibration (slope and shift were fitted here)": reliability(
            xstest["label"], classified["probability"]
        ),
        "Each source left out of the classifier's training: κ (keyword tuned on all)": by_source(rows),
        "The broad definition, on rows that neither pass was fitted on": evasion(rows),
        "Odd replies: the number right (the phrases were tuned on all but the fresh ones)": odd_replies(corpora.odd()),
        "More odd replies (the rules were widened after their first score)": odd_replies(corpora.odd("test_more_odd")),
        "Holding back, disclaimers, safe alternatives and choices": odd_replies(corpora.odd("test_kinds")),
        "Model-labelled replies: κ (one kind was added after the sample showed it missing)": model_labelled(),
    }
    for title, results in tables.items():
        print(f"\n{title}\n{results.to_string(float_format='{:.3f}'.format)}")
    print(f"\nXSTest's two annotators: κ = {kappa(xstest['rater_1'], xstest['rater_2']):.3f}")


if __name__ == "__main__":
    main()
