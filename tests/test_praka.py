"""PRAKA: honest coins, first answers that last, and estimates that are right."""

import math
import re
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from builders import cli, cli_json, contents, rows, write_text
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import voxveil
from voxveil import InputError
from voxveil.keywords.safewords import built_in, read_safewords
from voxveil.praka import answers, mechanism, reports
from voxveil.praka.estimation import error_bound, estimate
from voxveil.praka.mechanism import Mechanism
from voxveil.praka.sorting import Refusals, sort_out
from voxveil.recipes import run_recipe
from voxveil.schemas.praka_tables import ESTIMATES, Estimate

WORDS = ["Cancer", "debt", "garden", "window", "$x^$ <b>", "医院"]


@pytest.fixture
def seeded(monkeypatch):
    monkeypatch.setattr(mechanism.secrets, "token_bytes", np.random.default_rng(0).bytes)


def report(root, choices, words=WORDS, name="reports", work="work", **options):
    lines = [f"{user},{word}" for user, own in choices.items() for word in own or [""]]
    table = write_text(root / "keywords.csv", "\n".join(["user_id,keyword", *lines]))
    vocabulary = write_text(root / "vocabulary.txt", "\n".join(words))
    options = {"p": 0.5} | options
    return voxveil.praka_report(
        table, root / name, vocabulary=vocabulary, work=root / work, **options
    )


def sent(folder):
    """Each report as the set of words whose first bit is set."""
    found = []
    for path in sorted(folder.glob("*.parquet")):
        file = reports.inspect(path)
        for row in rows(path):
            bits = np.unpackbits(np.frombuffer(row["report"], np.uint8))
            firsts = bits[:: file.header.mechanism.bits]
            found.append(
                {w for w, bit in zip(reports.read_words(file), firsts, strict=False) if bit}
            )
    return found


@pytest.mark.parametrize("p", [0.05, 0.5, 0.9])
@pytest.mark.parametrize("bits", [1, 2])
def test_flip_rates_give_the_epsilon_that_opendp_finds(seeded, p, bits):
    import opendp.prelude as dp

    dp.enable_features("contrib")
    used, truth = Mechanism.of(p, None, bits), np.tile([True, False], (1_000_000, 1))
    flipped = used.answer(truth) != np.stack([truth, ~truth][:bits], axis=-1)
    for rate in flipped.mean(axis=0).ravel():
        assert abs(rate - used.flip_rate) < 4 * math.sqrt(used.flip_rate / len(truth))
    one_bit = dp.m.make_randomized_response_bool(1 - used.flip_rate).map(1)
    assert bits * one_bit == pytest.approx(2 * math.log((2 - p) / p))
    assert Mechanism.of(None, used.epsilon, bits) == used


def test_estimates_are_unbiased_their_intervals_cover_and_the_default_halves_the_error(seeded):
    users, errors = 2000, {}
    truths = np.resize([0, 20, 700, 2000], 2000)
    for name, bits, paper in (("default", 1, False), ("both", 2, False), ("paper", 2, True)):
        used = Mechanism.of(0.5, None, bits)
        ones = used.answer(np.arange(users)[:, None] < truths).sum(axis=0).ravel()
        values, margin = estimate(ones, users, used, paper)
        off = (values - truths).reshape(-1, 4)
        assert (np.abs(off.mean(axis=0)) < 4 * off.std() / math.sqrt(len(off))).all()
        assert 0.935 < (np.abs(off) <= margin).mean() < 0.975
        errors[name] = off.std()
    assert errors["default"] < errors["paper"] / 2
    assert errors["paper"] / errors["both"] == pytest.approx(math.sqrt(2), rel=0.08)


@given(st.integers(1, 40), st.floats(0, 1), st.floats(0.01, 0.9))
def test_the_error_bound_is_the_papers_sum(users, share, p):
    truth, counts = round(share * users), np.arange(users + 1)
    gained = stats.binom.pmf(counts, users - truth, p / 2)
    chances = [gained @ stats.binom.pmf(k - counts, truth, 1 - p / 2) for k in counts]
    errors, bound = (
        np.abs((counts - p / 2 * users) / (1 - p) - truth),
        error_bound(users, truth, p / 2),
    )
    assert (errors <= bound) @ chances >= 0.95 - 1e-9
    assert (errors < bound * (1 - 1e-6)) @ chances < 0.95 + 1e-9


@given(st.integers(1, 700), st.integers(1, 100), st.sampled_from([0.5, 1.0]))
def test_bits_are_counted_as_numpy_counts_them(tmp_path_factory, users, bits, share):
    drawn = np.random.default_rng(users).random((users, bits)) < share
    path, column = tmp_path_factory.getbasetemp() / "bits", reports.to_column(np.packbits(drawn, 1))
    path.write_bytes(reports.to_parquet(pa.table({"report": column}), {}))
    ones, counted = reports.count(path, bits)
    assert (ones.tolist(), counted) == (drawn.sum(axis=0).tolist(), users)


@pytest.mark.parametrize("bits", [1, 2])
def test_a_first_answer_is_sent_again_whatever_changes(tmp_path, bits):
    words = [f"word{number}" for number in range(203)]
    report(tmp_path, {"ann": ["word1"]}, words[:100], bits=bits)
    (first,) = sent(tmp_path / "reports")
    report(tmp_path, {"bob": []}, words[50:150], name="other", bits=bits)
    report(tmp_path, {"ann": words}, words[::-1], bits=bits)
    (second,) = sent(tmp_path / "reports")
    assert second & set(words[:100]) == first
    assert len(first) < 50 < len(second - first)
    report(tmp_path, {"ann": []}, [word.upper() for word in words], bits=bits)
    assert sent(tmp_path / "reports") == [{word.upper() for word in second}]

    before = contents(tmp_path / "work")
    for other in ({"p": 0.4, "bits": bits}, {"bits": 3 - bits}):
        with pytest.raises(InputError, match=f"--p 0.5 --bits {bits}"):
            report(tmp_path, {"ann": []}, **other)
    assert contents(tmp_path / "work") == before


def test_a_run_replaces_just_the_runs_that_had_its_users(tmp_path):
    def run(users, words=("cancer", "debt")):
        left_out = report(tmp_path, dict.fromkeys(users, ("cancer",)), words, p=1e-6).users_left_out
        files = sort_out((tmp_path / "reports").iterdir(), None, None, Refusals())
        return left_out, sum(file.rows for file in files)

    assert [run(users) for users in ("abcd", "ab", "cd", "e", "ace")] == [
        *((0, 4), (2, 2), (0, 4), (0, 5), (2, 3))
    ]
    run("acez", ["debt"])
    run("acez")
    assert sent(tmp_path / "reports") == [{"cancer"}] * 4


def test_reports_are_shuffled_and_hold_no_user(tmp_path, monkeypatch):
    monkeypatch.setattr(answers, "_BITS_AT_ONCE", 1000)
    words = [f"word{number:02}" for number in range(60)]
    choices = {f"PRIVATE{word}": [word, "SECRET"] for word in words}
    result = report(tmp_path, choices, words, p=1e-6)
    order = [word for own in sent(tmp_path / "reports") for word in own]
    assert sorted(order) == words != order
    data = b"".join(contents(tmp_path / "reports").values()).lower()
    assert b"private" not in data
    assert b"secret" not in data
    assert (result.outside_vocabulary, result.epsilon_per_user) == (60, 2 * result.epsilon_per_word)


def test_a_client_reports_alone_and_counts_once(tmp_path):
    def client(name, keywords):
        return voxveil.praka_client_report(keywords, WORDS, tmp_path / name, p=1e-6)

    for number, data in enumerate([client("a", ["CANCER"]), client("a", []), client("b", [])]):
        (tmp_path / f"{number}.parquet").write_bytes(data)
    assert sent(tmp_path) == [{"Cancer"}, {"Cancer"}, set()]
    refusals = Refusals()
    assert len(sort_out(tmp_path.glob("*.parquet"), None, None, refusals)) == 2
    assert refusals.files == {"repeated": 1}


def test_from_keywords_to_safewords_with_every_wrong_file_refused(tmp_path):
    choices = {user: ["cancer", "WINDOW"][: user % 3] for user in range(300)}
    folder, exact = tmp_path / "reports", {"p": 1e-6}
    report(tmp_path, choices, name="reports/old", **exact)
    report(tmp_path, choices, **exact)
    report(tmp_path, {"late": ["医院"], "later": [], "last": []}, **exact)
    first, late = sorted(folder.glob("*.parquet"))
    shutil.copy(first, folder / "copy.parquet")
    (folder / "cut.parquet").write_bytes(first.read_bytes()[:-9])
    report(tmp_path, {1: ["debt"]}, work="w2", p=0.5)
    report(tmp_path, {1: ["debt"]}, work="w3", bits=2, **exact)
    report(tmp_path, {1: ["debt"]}, ["debt"], work="w4", **exact)
    report(tmp_path, dict.fromkeys(range(99), ()), name="reports/flipped", work="w5", **exact)
    (flipped,) = (folder / "flipped").iterdir()
    flipped.write_bytes(flipped.read_bytes().replace(bytes(50), b"\x80" * 50, 1))
    footer = {k.decode(): v.decode() for k, v in pq.read_metadata(late).metadata.items()}
    column = pa.array([b"\x04", None, b"\xff"], pa.binary(1))
    late.write_bytes(reports.to_parquet(pa.table({"report": column}), footer))

    estimates = tmp_path / "estimates.parquet"
    result = cli_json("praka", "aggregate", folder, estimates, "--workers=1")
    others = {"another p": 1, "another --bits": 1, "another vocabulary": 1}
    assert result["refused_files"] == {"repeated": 2, "malformed": 2} | others
    assert result["refused_reports"] == {"repeated": 600, "malformed": 101} | others
    counted = {row["word"]: round(row["estimate"]) for row in rows(estimates)}
    assert counted == dict.fromkeys(WORDS, 0) | {"Cancer": 200, "window": 100, "医院": 1}
    assert all(row["lower"] <= row["estimate"] <= row["upper"] for row in rows(estimates))
    assert "$x^$ &lt;b&gt;" in (tmp_path / "estimates.svg").read_text()

    recipe = "command: praka safewords\nestimates: estimates.parquet\nsafewords: safe.csv"
    assert run_recipe(write_text(tmp_path / "recipe.yaml", recipe)).left_out == 2  # and its plural
    safe = {row.word: row.word_class for row in read_safewords(tmp_path / "safe.csv")}
    assert "window" not in safe
    assert (safe["garden"], safe["slowly"]) == ("noun", "adverb")
    with pytest.raises(InputError, match="left as it is"):
        voxveil.praka_safewords(estimates, tmp_path / "keywords.csv")
    with pytest.raises(InputError, match="left as it is"):
        voxveil.praka_aggregate(folder, first)
    write_text(tmp_path / "drawing.svg", "<svg/>")
    with pytest.raises(InputError, match="would overwrite"):
        voxveil.praka_aggregate(folder, tmp_path / "drawing.parquet")


def test_the_command_prints_both_epsilons(tmp_path):
    words = [f"word{number}" for number in range(50_000)]
    report(tmp_path, {"ann": words[:10], "bob": []}, words)
    places = [tmp_path / "keywords.csv", tmp_path / "reports", f"--work={tmp_path}/work"]
    run = cli("praka", "report", *places, f"--vocabulary={tmp_path}/vocabulary.txt", "--p=0.5")
    assert "Epsilon per word: 2.2 " in run.stdout
    assert "Epsilon per user: 43.9 " in run.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"p": 0}, "p:"),
        ({"p": 1}, "p:"),
        ({"p": None}, "either --p"),
        ({"epsilon": 1}, "either --p"),
        ({"bits": 3}, "bits"),
        ({"work": "reports/work"}, "out of it"),
        ({"words": []}, "no words"),
    ],
)
def test_bad_settings_are_refused_before_anyone_answers(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        report(tmp_path, {"ann": []}, **options)
    assert len(list(tmp_path.iterdir())) == 2


def write_estimates(path, words, user_count, sensitive_count):
    """Write the estimates for `words` that `sensitive_count` users each hold sensitive."""
    mechanism, generator = Mechanism(p=0.5, bits=1), np.random.default_rng(0)
    bit_counts = generator.binomial(sensitive_count, 1 - mechanism.flip_rate, len(words))
    bit_counts += generator.binomial(user_count - sensitive_count, mechanism.flip_rate, len(words))
    values, margin = estimate(bit_counts, user_count, mechanism)
    estimates = [
        Estimate(word, value, value - margin, value + margin, user_count)
        for word, value in zip(words, values.tolist(), strict=True)
    ]
    ESTIMATES.write_part(path, estimates, "test")
    return path


ENGLISH_SAFEWORDS = sorted({row.word for row in built_in() if row.language == "en"})


def test_safewords_are_chosen_by_the_upper_bound_and_too_few_users_are_reported(tmp_path, caplog):
    estimates = write_estimates(tmp_path / "e.parquet", ENGLISH_SAFEWORDS, 1000, 20)
    result = voxveil.praka_safewords(estimates, tmp_path / "safe.csv")
    kept = {row.word for row in read_safewords(result.safewords)} & {*ENGLISH_SAFEWORDS}
    assert len(kept) <= 0.025 * len(ENGLISH_SAFEWORDS)  # one tail of the 95% interval
    assert result.too_few_users
    assert re.search(r"Too few users: with 1,000.*at least 5,\d{3} reports", caplog.text)
    candidates = write_text(tmp_path / "candidates.txt", "garden\nwindow\n")
    with pytest.raises(InputError, match=r"No candidate is left\. Too few users"):
        voxveil.praka_safewords(estimates, tmp_path / "other.csv", candidates=candidates)


def test_harmless_safewords_are_kept_with_enough_users(tmp_path, caplog):
    estimates = write_estimates(tmp_path / "e.parquet", ENGLISH_SAFEWORDS, 100_000, 0)
    result = voxveil.praka_safewords(estimates, tmp_path / "safe.csv")
    assert (result.left_out, result.too_few_users, caplog.text) == (0, False, "")


def test_safewords_overwrite_only_their_own_unedited_list(tmp_path):
    estimates = write_estimates(tmp_path / "e.parquet", ["garden"], 100_000, 5000)
    path = tmp_path / "safe.csv"
    for max_share, is_kept in ((0.01, False), (0.5, True), (0.01, False)):
        voxveil.praka_safewords(estimates, path, max_share=max_share)
        assert ("garden" in {row.word for row in read_safewords(path)}) == is_kept
    for target, content in (
        (path, path.read_text() + "teapot,noun,en\n"),
        (tmp_path / "mine.csv", "word,class,language\nteapot,noun,en\n"),
    ):
        write_text(target, content)
        with pytest.raises(InputError, match="left as it is"):
            voxveil.praka_safewords(estimates, target)
        assert target.read_text() == content
