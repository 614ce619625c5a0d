"""The server's page, in a real browser."""

from dataclasses import replace

from helpers import SPEECH, serving

TOKEN = "a long/random=token"


def test_the_page_with_an_upload_and_a_microphone(encoder_model, page, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    labels = tuple(markup if label == "american" else label for label in encoder_model.labels)
    replace(encoder_model, labels=labels).save(tmp_path / "m")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with serving(tmp_path / "m") as (address, _):
        page.goto(f"http://{address}")
        page.wait_for_selector("#drop")
        page.set_input_files("#file", SPEECH)
        assert page.text_content("h2") == markup and page.locator("img").count() == 0
        assert page.locator(".bar").count() == 4 and page.locator(".segment").count() == 1
        page.set_input_files("#file", __file__)
        assert "not audio" in page.text_content(".fault")
        page.click("#microphone")
        page.wait_for_selector("h2:has-text('scottish')")
        page.click("text=Stop")
        page.wait_for_selector("text=From the microphone")
        assert page.locator(".segment").count() >= 1
    assert all(url.startswith((f"http://{address}/", "data:")) for url in requests)


def test_a_token(model_file, page):
    with serving(model_file, ISOGLOSS_TOKEN=TOKEN) as (address, _):
        page.goto(f"http://{address}")
        page.fill("#token", TOKEN)
        page.keyboard.press("Enter")
        page.click("#microphone")
        page.wait_for_selector(".bar")
