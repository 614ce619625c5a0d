"""The pages, in a real browser."""

import csv

import numpy as np
import pytest
from helpers import QUICK, SPEECH
from token_data import strings

import isogloss
from isogloss import Stream, Utterance
from isogloss.reports.tables import Table, Value
from isogloss.stats.trials import Estimate

FONTS = ("font-family: monospace; letter-spacing: .25em", "font: 20px serif", "")
LABELS = [
    '<img src="http://localhost:9/x" onerror="document.title=1">',
    "مصري",
    "=1+1 & $x$ {{ 7*7 }}",
    "_עברית (north)",
]


def check_page(page, path, labels):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert page.locator("img[onerror]").count() == 0
    assert page.locator("script").count() == min(1, page.locator("[data-sound]").count())
    assert set(labels) <= set(page.locator("bdi").all_text_contents())
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
    # Nothing sticks out, and no table has to be scrolled, whatever the machine's fonts.
    for font in FONTS:
        page.evaluate("font => document.body.style.cssText = font", font)
        assert page.evaluate(
            "[...document.querySelectorAll('html, .scroll')]"
            ".every(x => x.scrollWidth <= x.clientWidth)"
        ), font
    check_phone_dark_and_paper(page)


def check_phone_dark_and_paper(page):
    def every(selector, condition):
        return page.evaluate(
            f"[...document.querySelectorAll('{selector}')].every(x => {condition})"
        )

    def brightness(what):
        return int(page.evaluate(f"getComputedStyle(document.body).{what}")[4:].split(",")[0])

    fits = "x.scrollWidth <= x.clientWidth"
    page.set_viewport_size({"width": 390, "height": 700})
    page.emulate_media(color_scheme="dark")
    assert every("html, article", fits)
    assert every("article:has(audio)", "x.offsetHeight < 700")  # a finding with all its clips
    assert brightness("backgroundColor") < 40 and brightness("color") > 200
    # Paper is white, 182 mm wide within its margins, and cannot scroll.
    page.set_viewport_size({"width": 688, "height": 1000})
    page.emulate_media(media="print")
    assert brightness("backgroundColor") == 255 and every("html, .scroll", fits)
    assert every("figcaption", "x.offsetHeight > 0") and page.pdf(format="A4").startswith(b"%PDF")
    page.set_viewport_size({"width": 1280, "height": 800})
    page.emulate_media(media="screen", color_scheme="light")


def test_awkward_labels_show_as_text_and_clips_play(page, corpus, tmp_path):
    names = dict(zip(corpus.labels, LABELS, strict=True))
    training, test = isogloss.Corpus(
        u._replace(dialect=names[u.dialect], speaker=f"<b>{u.speaker}") for u in corpus
    ).split(0.25)
    model = isogloss.train(training, QUICK)
    isogloss.write_report(isogloss.evaluate(model, test), tmp_path / "report.html")
    check_page(page, tmp_path / "report.html", LABELS)
    assert "audio" not in page.content().replace("holds no audio", "").split("</style>")[1]
    assert (
        page.locator("bdi", has_text="مصري").first.evaluate("x => getComputedStyle(x).direction")
        == "rtl"
    )

    index = isogloss.write_explanation(isogloss.explain(model, training), tmp_path / "pages")
    check_page(page, index, LABELS)
    assert page.locator("audio").count() == 0
    recording = isogloss.write_account(isogloss.explain_recording(model, SPEECH), tmp_path / "one")
    for path in (*sorted(index.parent.glob("dialect-*.html")), recording):
        check_page(page, path, LABELS)
        page.locator("h1").click()
        assert "holds short clips" in page.content()
        played = "x => new Promise(done => { x.onended = () => done(x.currentTime); x.play() })"
        assert 0.2 < page.locator("audio").first.evaluate(played) <= 3
    with open(index.with_name("mixtures.csv"), encoding="utf-8-sig") as file:
        assert f"'{LABELS[2]}" in {row["dialect"] for row in csv.DictReader(file)}


@pytest.mark.parametrize("dialects", [3, 20])
def test_few_dialects_and_many(page, dialects, tmp_path):
    texts, truth = strings(18 * dialects, dialects)
    rows = isogloss.Corpus(
        Utterance(
            f"u{i}",
            "",
            f"Dialect number {k}",
            f"s{i % (9 * dialects)}",
            streams=(Stream("phones", text),),
        )
        for i, (text, k) in enumerate(zip(texts, truth, strict=True))
    )
    systems = ["prsvm:order=2", "prlm:order=1"]
    comparison = isogloss.compare(rows, systems, learning_curve=True, folds=3)
    curve = [point.value for point in comparison.learning_curve["fusion"].values()]
    assert (
        len(curve) >= 4
        and curve[0] <= curve[-1] == comparison.figures["fusion"].metrics["balanced_accuracy"].value
    )
    isogloss.write_report(comparison, tmp_path / "report.html")
    check_page(page, tmp_path / "report.html", rows.labels)
    assert (
        page.locator("img").count() == 6 and page.locator("#confusion tbody tr").count() == dialects
    )
    index = isogloss.write_explanation(
        isogloss.explain(isogloss.train(rows, systems), rows), tmp_path / "pages"
    )
    check_page(page, next(index.parent.glob("dialect-1-*")), rows.labels)

    isogloss.export_report(comparison, tmp_path / "files")
    assert (tmp_path / "files/det.pdf").read_bytes().startswith(b"%PDF")
    with open(tmp_path / "files/distances.csv", encoding="utf-8-sig") as file:
        distances = np.array([row[1:] for row in csv.reader(file)][1:], float)
    assert np.allclose(distances, distances.T) and not distances.diagonal().any()


def test_a_click_plays_a_word(page, encoder_model, tmp_path):
    account = isogloss.explain_recording(encoder_model, SPEECH)
    check_page(page, isogloss.write_account(account, tmp_path), encoder_model.labels)
    assert page.locator(".lead").inner_text().startswith("This sounds most like american (")
    page.locator(".transcript button").nth(3).click()
    assert page.evaluate("new Promise(done => player.onended = () => done(player.duration))") == (
        pytest.approx(len(account.words[3].example.samples) / 16_000, abs=0.01)
    )


def test_a_report_says_what_it_is_of_and_how_it_counts(page, model_file, held_out, tmp_path):
    talker = held_out[0].speaker
    rows = [u for u in held_out if u.speaker == talker or u.id.endswith("0")]
    lines = (f"{u.path},{u.dialect},{u.speaker}\n" for u in rows)
    (tmp_path / "test.csv").write_text("path,dialect,speaker\n" + "".join(lines))
    model = isogloss.load_model(model_file)
    evaluation = isogloss.evaluate(model, tmp_path / "test.csv", per_speaker=True)
    isogloss.write_report(evaluation, tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    text = page.locator("body").inner_text()
    for part in (
        "accents.isogloss",
        "/test.csv",
        "accuracy of 25.0%",
        "% of the recordings unknown",
    ):
        assert part in text
    cells = page.locator("#confusion td.heat").all_text_contents()
    matrix = np.array([cell.replace("·", "0") for cell in cells], float).reshape(4, 4)
    assert "Each speaker counts once" in text
    assert matrix.sum() == pytest.approx(evaluation.figures.speakers, abs=0.2)
    assert matrix.trace() / matrix.sum() == pytest.approx(evaluation.accuracy, abs=0.02)


def test_table_formats():
    table = Table(
        "t", ["Name", "Rate, %"], [["a|b_c \\input{x} <i>", Value(Estimate(0.5, 0.25, 0.75))]]
    )
    assert list(table.records()) == [
        ["Name", "Rate, %", "Rate, % low", "Rate, % high"],
        [table.rows[0][0], 50, 25, 75],
    ]
    assert table.markdown().splitlines()[2] == r"| a\|b\_c \\input{x} \<i\> | 50.0 (25.0 to 75.0) |"
    assert (
        r"a\textbar{}b\_c \textbackslash{}input\{x\} \textless{}i\textgreater{} & 50.0"
        in table.latex()
    )
