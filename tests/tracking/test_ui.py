"""MLflow's UI in headless Chromium. XP_SCREENSHOTS names a folder to keep the pictures in."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
from playwright.sync_api import expect, sync_playwright

import xp
from support import XP, free_port, lay_out, need, serving

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


def test_the_link_shows_runs_a_comparison_a_plot_and_the_champion(tmp_path):
    need(chromium := shutil.which("chromium"), "chromium is not installed")
    runs = [
        xp.run("tabular-lightgbm", lay_out(), settings={"num_leaves": n}, folds=2) for n in (2, 9)
    ]
    xp.promote(f"churn/{xp.register_model(runs[0].name, 'churn').version}")
    port, pictures = free_port(), Path(os.environ.get("XP_SCREENSHOTS", tmp_path))
    base = f"http://127.0.0.1:{port}"
    expect.set_options(timeout=90_000)

    with (
        serving(*XP, "ui", "--port", port, "--json", stdout=subprocess.PIPE) as server,
        sync_playwright() as driver,
    ):
        url = json.loads(server.stdout.readline())["url"]
        family = psutil.Process(server.pid).children(recursive=True)
        listening = [
            c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"
        ]
        assert set(listening) == {"127.0.0.1"} and len(family) <= 2
        browser = driver.chromium.launch(executable_path=chromium, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1400, "height": 800})
        page.route(
            lambda address: not address.startswith((base, "blob:")), lambda route: route.abort()
        )

        page.goto(url)
        for run in runs:
            expect(page.get_by_role("link", name=run.name).first).to_be_visible()
        expect(page.get_by_text(f"{runs[0].score:.4f}"[:5]).first).to_be_visible()
        expect(page.get_by_role("link", name="fold 0")).to_have_count(0)
        page.screenshot(path=pictures / "runs.png")

        page.goto(xp.compare(*(run.name for run in runs)).link.replace(":5000", f":{port}"))
        expect(page.get_by_text("Comparing 2 Runs").first).to_be_visible()
        expect(page.get_by_text("model.num_leaves").first).to_be_attached()
        page.screenshot(path=pictures / "comparison.png")

        page.goto(url.partition("?")[0] + f"/{runs[0].run_id}/artifacts/plots/calibration.png")
        is_drawn = "[...document.images].some(each => each.naturalWidth == 640 && each.clientWidth)"
        page.wait_for_function(is_drawn, timeout=90_000)
        page.screenshot(path=pictures / "plot.png")

        page.goto(f"{base}/#/models/churn")
        expect(page.get_by_role("status").filter(has_text="champion").first).to_be_visible()
        page.screenshot(path=pictures / "model.png")
        browser.close()

        server.send_signal(signal.SIGINT)
        assert server.wait(60) == 0
        assert not psutil.wait_procs(family, timeout=1)[1]
