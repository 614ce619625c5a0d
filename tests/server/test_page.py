"""The server's page, in a real browser, against real servers on loopback.

Only results that no small model gives on demand are made up.
"""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
import sounds
from helpers import ROOT, SPEECH, decode, serving, speech_of, take_turns, write_audio
from playwright.sync_api import expect

import isogloss

GOLDEN = ROOT / "tests" / "golden"
TOKEN = "a long/random=tökén"
MARKUP = "<img src=x onerror=alert(1)>"
PHONE = {"width": 320, "height": 640}
# Keeps every track that the page is lent, so that a test can tell if the microphone is on.
WATCH_MICROPHONE = """
window.tracks = [];
const ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (constraints) => {
  const stream = await ask(constraints);
  tracks.push(...stream.getTracks());
  await window.permission;
  return stream;
};
"""
# The WCAG contrast of all text and all patches with what lies behind them, as the browser paints.
CONTRASTS = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const painted = (colours) => {
    for (canvas.fillStyle of ["white", ...colours]) canvas.fillRect(0, 0, 1, 1);
    return [...canvas.getImageData(0, 0, 1, 1).data.slice(0, 3)];
  };
  const behind = (x) => x ? [...behind(x.parentElement), getComputedStyle(x).backgroundColor] : [];
  const pairs = { text: [], patches: [] };
  for (const x of document.querySelectorAll("body *")) {
    if (!x.checkVisibility()) continue;
    const text = [...x.childNodes].some((y) => y instanceof Text && y.data.trim());
    if (text || x.matches("#token"))
      pairs.text.push([painted([...behind(x), getComputedStyle(x).color]), painted(behind(x))]);
    if (x.matches(".patch"))
      pairs.patches.push([painted(behind(x)), painted(behind(x.parentElement))]);
  }
  return { ...pairs, paper: painted(behind(document.body)) };
}"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def voices_model(tiny):
    """A model that tells voices apart, with markup for one of its labels."""
    model = isogloss.load_model(GOLDEN / "v3-voices-encoder.isogloss")
    return replace(model, labels=tuple(MARKUP if x == "american" else x for x in model.labels))


@pytest.fixture(scope="module")
def server(voices_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "model.isogloss"
    voices_model.save(path)
    limits = ("--max-megabytes", 3, "--max-minutes", 1, "--max-streams", 1)
    with serving(path, *limits, ISOGLOSS_TOKEN=TOKEN) as (address, _):
        yield address


@pytest.fixture(scope="module")
def talk(corpus, tmp_path_factory):
    """Music, and then two people of different dialects in turn."""
    samples, _ = take_turns(*(speech_of(corpus, corpus[k].speaker) for k in (20, -20)))
    music = sounds.make(sounds.band, 4, 20) * samples.std() * 10
    path = tmp_path_factory.mktemp("talk") / "talk.wav"
    return write_audio(path, np.r_[music, samples], codec="pcm_s16le")


@pytest.fixture
def opened(page, server):
    sign_in(page, f"http://{server}/")
    return page


def sign_in(page, url):
    page.add_init_script(WATCH_MICROPHONE)
    page.goto(url)
    enter_token(page, TOKEN)
    expect(page.locator("#drop")).to_be_visible()


def enter_token(page, token):
    page.fill("#token", token)
    page.keyboard.press("Enter")


def upload(page, *paths):
    """The first file's card, once the page has finished with them all."""
    before = page.locator("article").count()
    page.set_input_files("#file", paths)
    expect(page.locator("article:not([data-state=working])")).to_have_count(before + len(paths))
    return page.locator("article").first


def listen(page):
    """The microphone's card, once it has an answer."""
    page.click("#microphone")
    expect(page.locator("#message")).to_have_text("Listening…")
    card = page.locator("article").first
    card.locator(".bar").first.wait_for()
    return card


def check_microphone_is_off(page):
    expect(page.locator("#microphone")).to_have_text("Use the microphone")
    assert page.evaluate("tracks.every(track => track.readyState == 'ended')")
    assert "Listening" not in page.inner_text("body")


def made_up(**fields):
    probabilities = {"scottish": 0.996, "english": 0.004}
    result = isogloss.Result("x", None, "ok", "scottish", probabilities, 9.0, 8.0)
    return result.to_dict() | fields


def show(page, *results):
    """The card for a file that gets these results."""
    page.route("**/identify?*", lambda route: route.fulfill(json=results), times=1)
    return upload(page, SPEECH)


def seconds_of(clock):
    minutes, seconds = clock.split(":")
    return 60 * int(minutes) + float(seconds)


def contrast(*colours):
    """The ratio between two sRGB colours of 0 to 255, as WCAG 2 defines it."""
    levels = np.array(colours) / 255
    linear = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    darker, lighter = sorted(linear @ [0.2126, 0.7152, 0.0722])
    return (lighter + 0.05) / (darker + 0.05)


def test_users_text_stays_text_and_nothing_comes_from_elsewhere(page, server, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    sign_in(page, f"http://{server}/")
    card = upload(page, shutil.copy(SPEECH, tmp_path / f"{MARKUP}.opus"))
    assert card.locator("h2").inner_text() == f"{MARKUP}.opus"
    assert card.locator("h3").inner_text() == MARKUP and page.locator("img").count() == 0
    assert card.locator(".bar").count() == 4 and card.locator(".segment").count() == 1
    assert all(x.removeprefix("blob:").startswith((f"http://{server}/", "data:")) for x in requests)


def test_each_voice_has_an_answer_and_its_segments_play(opened, voices_model, talk):
    expected = voices_model.identify(talk, timeline=True)
    card = upload(opened, talk)
    assert len({voice.dialect for voice in expected.voices}) == 2
    assert card.locator("h3").all_inner_texts() == [
        f"Voice {i}: {voice.dialect}" for i, voice in enumerate(expected.voices, 1)
    ]
    assert card.locator(".bars").count() == card.locator(".lane").count() == 2
    assert re.search(r"Left out \d s of music or noise\.", card.locator(".notes").inner_text())

    buttons = card.locator("button.segment")
    for text, segment in zip(buttons.all_inner_texts(), expected.timeline, strict=True):
        start, end, voice, label = re.fullmatch(r"(\S+) to (\S+)\s+Voice (\d): (.+)", text).groups()
        times = [seconds_of(start), seconds_of(end)]
        assert times == pytest.approx([segment.start, segment.end], abs=0.051)
        assert (f"voice{voice}", label) == (segment.speaker, segment.dialect or "Unknown")

    # By keyboard, the second segment plays from its start to its end, and nothing else does.
    audio, second = card.locator("audio"), expected.timeline[1]
    buttons.first.focus()
    opened.keyboard.press("Tab")
    opened.keyboard.press("Enter")
    expect(buttons.nth(1)).to_have_attribute("aria-pressed", "true")
    expect(buttons.nth(1)).to_have_attribute("aria-pressed", "false")
    played = audio.evaluate("x => [x.paused, x.played.length, x.played.start(0), x.played.end(0)]")
    assert played == pytest.approx([True, 1, second.start, second.end], abs=0.5)

    # The picture takes a click too, and a second press stops.
    card.locator(".span").first.click()
    expect(buttons.first).to_have_attribute("aria-pressed", "true")
    buttons.first.press("Space")
    expect(audio).to_have_js_property("paused", True)
    assert expected.timeline[0].start <= audio.evaluate("x => x.currentTime") + 0.01 < second.start


def test_nothing_is_cut_off_on_a_phone(opened):
    opened.set_viewport_size(PHONE)
    label = "Northwestern_Mesopotamian_Arabic_of_the_towns"
    timeline = [
        {"start": i / 4, "end": (i + 1) / 4, "dialect": label, "speaker": f"voice{1 + i % 2}"}
        for i in range(30)
    ]
    card = show(opened, made_up(dialect=label, probabilities={label: 1.0}, timeline=timeline))
    assert card.locator(".segment:visible").count() == 12
    card.get_by_text("18 more").click()
    assert card.locator(".segment:visible", has_text=label).count() == 30
    assert opened.evaluate(
        """[...document.querySelectorAll("html, article, h3, .bars, .segment, .segment span")]
        .every(x => x.scrollWidth <= x.clientWidth)"""
    )
    assert card.locator(".segment").evaluate_all(
        "all => all.every(x => x.scrollHeight <= x.clientHeight && x.offsetHeight >= 44)"
    )


def test_a_file_that_the_browser_cannot_play_keeps_its_answer(opened, tmp_path):
    card = upload(opened, write_audio(tmp_path / "x.au", decode(SPEECH), codec="pcm_s16be"))
    expect(card).to_contain_text("cannot play the file")
    expect(card.locator(".segment")).to_be_disabled()
    assert card.locator("h3").inner_text() == MARKUP


def test_each_side_of_a_call_has_an_answer(opened, held_out, tmp_path):
    a, b = (decode(held_out[i].path) for i in (0, -1))
    sides = [np.r_[a, 0 * b], np.r_[0 * a, b]]
    card = upload(opened, write_audio(tmp_path / "call.wav", sides, codec="pcm_s16le"))
    expect(card.locator("h3")).to_have_text([re.compile(f"^Channel {i}: ") for i in (0, 1)])
    assert card.locator(".timeline").count() == 2 and card.locator("audio").count() == 1


def test_notes_stand_above_the_answer(opened, tmp_path):
    whole = write_audio(tmp_path / "x.flac", decode(SPEECH), codec="flac").read_bytes()
    (tmp_path / "cut.flac").write_bytes(whole[: 2 * len(whole) // 3])
    card = upload(opened, tmp_path / "cut.flac")
    assert re.search("damaged|before its header says", card.locator(".notes").inner_text())
    assert card.locator(".notes").bounding_box()["y"] < card.locator("h3").bounding_box()["y"]
    assert "only rank" not in card.inner_text()
    card = show(opened, made_up(notes=["uncalibrated until adapted", MARKUP]))
    assert card.locator("li").all_inner_texts() == ["Uncalibrated until adapted.", f"{MARKUP}."]
    assert "only rank the dialects" in card.inner_text()


def test_an_unknown_answer_has_no_bars_and_suggests_why(opened):
    card = show(opened, made_up(status="unknown", dialect=None, other=0.9))
    text = card.inner_text()
    assert "another language" in text and "music" in text
    assert card.locator(".bar").count() == 0 and "%" not in text and "scottish" not in text


def test_bars_are_ranked_even_if_labels_are_numbers(opened):
    shares = {"9": 0.6, "10": 0.3, "1": 0.05, "4": 0.025, "3": 0.02, "2": 0.005}
    card = show(opened, made_up(dialect="9", probabilities=shares, other=0.25))
    assert card.locator(".bars bdi").all_inner_texts() == ["9", "10", "1", "4", "3"]
    assert "none of these dialects: 25%" in card.inner_text()


def test_a_commitment_never_contradicts_the_heading_in_silence(opened):
    sockets = []
    opened.route_web_socket("**/stream?*", lambda socket: sockets.append(socket))
    opened.click("#microphone")
    expect(opened.locator("#message")).to_have_text("Listening…")
    sure = "After 3 s it was sure enough of"
    late = "At the deadline of 3 s it was not sure, and settled for"
    advice = "Go by the heading, which rests on all the audio."
    undone, stale = (
        f"Later audio overturned that. {advice}",
        f"That is not the answer now. {advice}",
    )
    for heading, dialect, reason, overturned, text in (
        ("scottish", "scottish", "sure", False, f"{sure} scottish."),
        ("scottish", "english", "sure", True, f"{sure} english. {undone}"),
        (None, "scottish", "sure", False, f"{sure} scottish. {stale}"),
        ("scottish", "english", "sure", False, f"{sure} english. {stale}"),
        ("scottish", "scottish", "deadline", False, f"{late} scottish."),
        ("scottish", "english", "deadline", True, f"{late} english. {undone}"),
        ("scottish", "operator", "deadline", False, f"{late} operator. {stale}"),
        ("scottish", None, "deadline", False, f"At the deadline of 3 s it had no answer. {advice}"),
    ):
        committed = {"dialect": dialect, "seconds": 3, "reason": reason, "overturned": overturned}
        status = "ok" if heading else "unknown"
        sockets[0].send(json.dumps(made_up(status=status, dialect=heading, committed=committed)))
        expect(opened.locator(".commitment")).to_have_text(text)


def test_a_voice_on_the_right_channel_is_heard_and_can_be_played(opened, microphone_file):
    usual, speech = microphone_file.read_bytes(), decode(microphone_file)
    write_audio(microphone_file, [0 * speech, speech], 48_000, "pcm_s16le")
    try:
        card = listen(opened)
        expect(card.locator("h3")).to_contain_text("scottish")
    finally:
        microphone_file.write_bytes(usual)
    opened.click("button:text-is('Stop')")
    expect(card).to_have_attribute("data-state", "answered")
    check_microphone_is_off(opened)
    heard = float(re.search(r"in (\S+) s of audio", card.inner_text())[1])
    assert card.locator("audio").evaluate("x => x.duration") == pytest.approx(heard, abs=0.06)
    card.locator(".segment").first.click()
    opened.wait_for_function("() => document.querySelector('audio').played.length")


def test_the_microphone_is_let_go_however_listening_ends(opened):
    # Stop is pressed while the browser is still asking.
    opened.evaluate("() => { window.permission = new Promise(allow => window.allow = allow) }")
    opened.click("#microphone")
    opened.wait_for_function("() => tracks.length")
    opened.click("#microphone")
    opened.evaluate("allow()")
    check_microphone_is_off(opened)

    opened.click("#microphone")
    expect(opened.locator("#message")).to_have_text("Listening…")
    opened.evaluate("tracks.at(-1).dispatchEvent(new Event('ended'))")
    expect(opened.locator("#message")).to_contain_text("unplugged")
    check_microphone_is_off(opened)

    opened.click("#microphone")
    expect(opened.locator("#message")).to_have_text("Listening…")
    opened.get_by_role("button", name="Remove Microphone").first.click()
    check_microphone_is_off(opened)


def test_a_stream_that_the_server_ends_gives_the_reason(opened):
    sockets = []
    opened.route_web_socket("**/stream?*", lambda socket: sockets.append(socket))
    opened.click("#microphone")
    expect(opened.locator("#message")).to_have_text("Listening…")
    sockets[0].send(json.dumps({"detail": "The stream stalled for 30 s."}))
    sockets[0].close(code=4408)
    expect(opened.get_by_role("alert")).to_contain_text("stalled for 30 s. Check your connection")
    check_microphone_is_off(opened)


def test_a_server_that_is_down_as_the_page_opens(page, server):
    page.route("**/model", lambda route: route.abort(), times=1)
    page.goto(f"http://{server}/")
    expect(page.locator("#message")).to_contain_text("cannot be reached")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#token")).to_be_focused()


def test_a_blocked_microphone(page, server):
    def forbid(route):
        reply = route.fetch()
        policy = {"Permissions-Policy": "microphone=()"}
        route.fulfill(response=reply, headers=reply.headers | policy)

    page.route(f"http://{server}/", forbid)
    sign_in(page, f"http://{server}/")
    page.click("#microphone")
    expect(page.locator("#message")).to_contain_text("blocked for this page. Allow it")
    check_microphone_is_off(page)


def test_a_server_that_freezes_stops_and_comes_back_with_another_token(page):
    model_file, message = GOLDEN / "v3-acoustic.isogloss", page.locator("#message")
    page.clock.install()
    with serving(model_file, ISOGLOSS_TOKEN=TOKEN) as (address, process):
        sign_in(page, f"http://{address}/")
        frozen = listen(page)
        process.send_signal(signal.SIGSTOP)
        try:
            page.clock.run_for(31_000)
            expect(frozen.get_by_role("alert")).to_contain_text("has stopped answering")
        finally:
            process.send_signal(signal.SIGCONT)
        check_microphone_is_off(page)
        frozen.get_by_role("button", name="Remove").click()
        listen(page)
    broken = page.locator("article", has_text="Microphone")
    expect(broken.get_by_role("alert")).to_contain_text("connection to the server was lost. Check")
    check_microphone_is_off(page)

    page.click("#microphone")
    expect(message).to_contain_text("cannot be reached. Check that it is running")
    check_microphone_is_off(page)
    card = upload(page, SPEECH)
    expect(card.get_by_role("alert")).to_contain_text("cannot be reached. Check that it is running")

    with serving(model_file, "--port", address.split(":")[1], ISOGLOSS_TOKEN="new"):
        page.click("#microphone")
        expect(message).to_contain_text("It may have changed")
        expect(page.locator("#token")).to_be_focused()
        check_microphone_is_off(page)
        card.get_by_role("button", name="Try again").click()
        expect(card.get_by_role("alert")).to_contain_text("It may have changed")
        enter_token(page, "new")
        expect(card.locator("h3")).to_have_text("american")  # without being chosen again
        # Nothing that was said before the connection broke is lost.
        broken.get_by_role("button", name="Try again").click()
        expect(broken).to_have_attribute("data-state", "answered")
        assert broken.locator(".bar").count() == 4
        listen(page)


def test_several_files_at_once(opened, voices_model, tmp_path):
    other = SPEECH.with_name("scottish-f03-0.opus")
    (tmp_path / "large.wav").write_bytes(bytes(3_000_001))
    long = write_audio(tmp_path / "long.flac", np.zeros(16_000 * 70), codec="flac")
    upload(opened, SPEECH, __file__, tmp_path / "large.wav", long, other)
    cards = opened.locator("article")
    expect(cards).to_contain_text(
        [
            re.compile(f"{SPEECH.name}.*{re.escape(MARKUP)}"),
            re.compile("test_page.py.*not audio.*Choose a recording"),
            re.compile("large.wav.*limit of 3 MB. Use a shorter"),
            re.compile("long.flac.*longer than 1 minutes?. Use a shorter"),
            re.compile(f"{other.name}Remove{voices_model.identify(other).dialect}"),
        ]
    )
    expect(opened.locator("#message")).to_have_text("2 of 5 answered, 3 failed.")

    for card in (cards.first, cards.last):
        card.locator(".segment").first.click()
    expect(cards.first.locator("audio")).to_have_js_property("paused", True)

    drop = """count => {
      const dataTransfer = new DataTransfer();
      for (let i = 0; i < count; i++) dataTransfer.items.add(new File([], `empty ${i}`));
      document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    opened.evaluate(drop, 2)
    expect(opened.locator("#message")).to_have_text("2 of 7 answered, 5 failed.")
    opened.evaluate(drop, 194)
    expect(opened.locator("#message")).to_contain_text("at most 200")
    opened.get_by_role("button", name="Remove all").click()
    assert cards.count() == 0


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_contrast(page, server, theme):
    page.emulate_media(color_scheme=theme)
    labels = [f"dialect {i}" for i in range(30)]
    described = {"labels": labels, "limits": {"max_megabytes": 1}}
    page.route_web_socket("**/stream?*", lambda socket: None)
    page.goto(f"http://{server}/")
    enter_token(page, "wrong")
    expect(page.locator("#message")).to_contain_text("does not accept this token")
    measured = [page.evaluate(CONTRASTS)]

    page.route("**/model", lambda route: route.fulfill(json=described))
    enter_token(page, TOKEN)
    timeline = [{"start": i, "end": i + 1, "dialect": x} for i, x in enumerate([None, *labels])]
    shares = dict.fromkeys(labels, 1 / 30)
    show(page, made_up(probabilities=shares, timeline=timeline, seconds=31, notes=["a note"]))
    upload(page, __file__)
    page.click("#microphone")
    page.locator(".segment").first.hover()
    measured.append(page.evaluate(CONTRASTS))

    assert contrast([0, 0, 0], [255, 255, 255]) == pytest.approx(21)
    assert len(measured[1]["text"]) > 100 and len(measured[1]["patches"]) > 60
    for each in measured:
        assert (max(each["paper"]) < 40) == (theme == "dark")
        assert min(contrast(*pair) for pair in each["text"]) >= 4.5
    assert min(contrast(*pair) for pair in measured[1]["patches"]) >= 3


@pytest.fixture(scope="module")
def proxies(server, tmp_path_factory):
    """The addresses of nginx as the manual sets it up, and with each usual mistake."""
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not (nginx and shutil.which("openssl")):
        pytest.skip("needs nginx and openssl, to put a TLS proxy in front of the server")
    folder = tmp_path_factory.mktemp("nginx")
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost"
    files = ["-keyout", folder / "isogloss.key", "-out", folder / "isogloss.crt"]
    subprocess.run([*certify.split(), *files], check=True, capture_output=True)

    block = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/page.md").read_text(), re.DOTALL)[1]
    block = block.replace("/etc/ssl", str(folder)).replace("127.0.0.1:8000", server)
    variants = {
        "right": block,
        "small": block.replace("client_max_body_size 200m;", ""),
        "no port": block.replace("Host $http_host", "Host $host"),
        "no upgrade": block.replace("proxy_set_header Upgrade $http_upgrade;", ""),
        "no server": block.replace(f"{server}/;", f"unix:{folder}/absent:/;"),
    }
    with ExitStack() as stack:
        listeners = {
            x: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for x in variants
        }
        ports = {name: listener.getsockname()[1] for name, listener in listeners.items()}
    blocks = (x.replace("listen 443", f"listen 127.0.0.1:{ports[k]}") for k, x in variants.items())
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}\n"
        f"http {{ access_log off; {scratch}\n{''.join(blocks)}}}"
    )
    with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        while not (folder / "nginx.pid").exists():  # which it writes once it listens
            assert process.poll() is None
            time.sleep(0.02)
        yield {name: f"https://127.0.0.1:{port}/dialects/" for name, port in ports.items()}
        process.terminate()


@pytest.fixture
def tls_page(browser):
    """A page that accepts the proxy's self-signed certificate."""
    with browser.new_context(ignore_https_errors=True) as context:
        yield context.new_page()


@pytest.fixture
def over_a_megabyte(tmp_path):
    return write_audio(tmp_path / "x.wav", np.resize(decode(SPEECH), 8 * 16_000), rate=48_000)


def test_through_a_tls_proxy(tls_page, proxies, over_a_megabyte):
    page, sockets = tls_page, []
    page.on("websocket", lambda socket: sockets.append(socket.url))
    sign_in(page, proxies["right"])
    card = upload(page, over_a_megabyte)
    assert card.locator("h3").inner_text() == MARKUP
    card.locator(".segment").click()
    page.wait_for_function("() => document.querySelector('audio').played.length")
    card = listen(page)
    page.click("#microphone")
    expect(card).to_have_attribute("data-state", "answered")
    assert sockets[0].startswith(proxies["right"].replace("https", "wss") + "stream?")


def test_a_proxys_faults_get_their_causes(tls_page, proxies, over_a_megabyte):
    page = tls_page
    sign_in(page, proxies["small"])
    card = upload(page, over_a_megabyte)
    expect(card.get_by_role("alert")).to_contain_text("too large for a proxy")

    # The server goes down behind its proxy, whose error page then comes instead.
    error_page = page.request.get(proxies["no server"])
    assert error_page.status == 502
    page.route("**/model", lambda route: route.fulfill(response=error_page), times=1)
    card.get_by_role("button", name="Try again").click()
    expect(card.get_by_role("alert")).to_contain_text("cannot be reached by the proxy")

    page.goto(proxies["no upgrade"])
    enter_token(page, TOKEN)
    page.click("#microphone")
    expect(page.locator("#message")).to_contain_text("must be set to pass WebSockets on")
    assert page.evaluate("tracks.length") == 1
    check_microphone_is_off(page)

    page.goto(proxies["no port"])
    expect(page.get_by_text("must pass the Host header on")).to_be_visible()
