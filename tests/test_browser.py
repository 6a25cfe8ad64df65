"""MLflow's UI and the report in headless Chromium, on the local store and on an MLflow server.

XP_SCREENSHOTS names a folder to keep a picture of each test's last page in.
"""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urljoin

import numpy as np
import psutil
import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect, sync_playwright
from sklearn.neighbors import KNeighborsClassifier

import xp
from support import (
    XP,
    answers,
    customers,
    experiment,
    free_port,
    lay_out,
    need,
    serving,
    wait_for,
)
from xp.tracking import embedded

pytestmark = pytest.mark.renders

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
MARKUP = '<img src=x onerror="document.title=1">'
CLASSES = [f"a long name of a class, which differs at the end: {end}" for end in ("北京", "上海")]
FAMILIES = {
    "tabular-lightgbm": {},
    "question-pairs-lightgbm": {"settings": {"model.n_estimators": 9}},
    "reply-ranking-boosting": {"settings": {"vector_epochs": 1}},
    "lipreading-final": {"preset": "quick"},
    "kg-transe": {"preset": "quick"},
}
SHOWN = {
    "tabular-lightgbm": ("mean radius", "Calibration"),
    "question-pairs-lightgbm": ("question 1", "Calibration"),
    "reply-ranking-boosting": ("reply", "Confusion"),
    "lipreading-final": ("frames", "Confusion"),
    "kg-transe": ("rank", "The rank of the true answer"),
}


@pytest.fixture(scope="module")
def browser():
    need(chromium := shutil.which("chromium"), "chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, empty_store):
    """One project for both stores, so that the second finds its folds in the cache."""
    folder = tmp_path_factory.mktemp("browser")
    (folder / "server").mkdir()
    for each in (folder, folder / "server"):
        shutil.copy(empty_store, each)
    return folder


@contextmanager
def working_in(folder, uri):
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", uri)
        yield


@contextmanager
def local_ui(folder):
    with serving(*XP, "ui", "--port", free_port(), "--json", stdout=subprocess.PIPE) as server:
        yield json.loads(server.stdout.readline())["url"]
        (child,) = psutil.Process(server.pid).children(recursive=True)
        listening = {c.laddr.ip for c in child.net_connections() if c.status == "LISTEN"}
        server.send_signal(signal.SIGINT)
        assert listening == {"127.0.0.1"} and server.wait(60) == 0 and not child.is_running()


@contextmanager
def team_server(folder):
    port, lean = free_port(), {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    options = ["--backend-store-uri", embedded.uri_of(folder / "mlflow.db"), "--workers", 1]
    with serving("mlflow", "server", *options, "--port", port, cwd=folder, env=lean):
        wait_for(lambda: answers(port, "/health"))
        yield f"http://127.0.0.1:{port}"


def fill(store):
    """Two runs, their blend, a study of 100 trials, and a model that was promoted twice."""
    table = customers().rename(columns={"x": "年龄", "noise": MARKUP})
    table["churned"] = table["churned"].map({"no": CLASSES[0], "yes": CLASSES[1]})
    table["city"] = table["city"].replace("Rome", MARKUP)
    data = lay_out(table)
    store.strong, store.weak = (
        xp.run(experiment(model=xp.LightGBM(n_estimators=count)), data, folds=2, name=name)
        for name, count in [("strong", 30), ("weak", 1)]
    )
    store.blend = xp.blend("strong", "weak", weights=[3, 1], name="mixed")
    neighbours = experiment(model=KNeighborsClassifier(), features=[xp.Columns(["年龄"])])
    space = {"n_neighbors": [1, 2, 3, 40, 50, 60]}
    store.tuned = xp.tune(neighbours, data, trials=7, space=space, name="tuned")
    client, study = MlflowClient(store.uri), store.tuned.extra["study_id"]
    store.study = client.get_run(study).info
    for number in range(7, 100):  # like real ones to the UI, and much quicker
        tags = {"mlflow.parentRunId": study, "xp.kind": "trial"}
        client.create_run(store.study.experiment_id, tags=tags, run_name=f"trial {number}")
    for name in ("weak", "strong"):
        xp.promote(f"churn/{xp.register_model(name, 'churn').version}", force=True)


@pytest.fixture(scope="module", params=["local", "server"])
def store(request, folder, browser):
    store = SimpleNamespace(is_local=request.param == "local", folder=folder)
    with ExitStack() as stack:
        store.uri = embedded.uri_of(folder / "mlflow.db")
        if not store.is_local:
            store.uri = stack.enter_context(team_server(folder / "server"))
        with working_in(folder, store.uri):
            fill(store)
            if store.is_local:
                store.url = stack.enter_context(local_ui(folder))
            else:
                store.url = stack.enter_context(xp.ui()).url
        store.base = store.url.partition("/#")[0]
        # One page for all tests, as loading MLflow's application takes seconds.
        store.page = page = browser.new_page(viewport={"width": 1400, "height": 1000})
        stack.callback(page.close)
        page.set_default_timeout(60_000)
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), lambda route: route.abort())
        page.goto(store.url)
        expect(link(page, "strong")).to_be_visible()
        if not store.is_local:  # it cannot be told to remember the view, so the manual says how
            page.get_by_role("button", name="Override").click()
            link(page, "strong").click()
            page.get_by_text("Model training").click()
        yield store


@pytest.fixture
def page(store, request):
    with working_in(store.folder, store.uri):
        yield store.page
    if pictures := os.environ.get("XP_SCREENSHOTS"):
        store.page.screenshot(path=Path(pictures, f"{request.node.name}.png"))


def link(page, name):
    return page.get_by_role("link", name=name, exact=True).first


def open_run(store, run_id, path=""):
    runs = store.url.partition("?")[0]
    store.page.goto(f"{runs}/{run_id}{path}")


def description(page):
    return page.get_by_test_id("note-editor-preview-content").first


def follow(page, name):
    """A description's links open a new tab, which would load the application again."""
    address = description(page).get_by_role("link", name=name).first.get_attribute("href")
    page.goto(urljoin(page.url, address))


def test_the_table_keeps_its_scores_after_a_reload_and_a_visit_to_a_run(store, page):
    score = page.get_by_role("columnheader").get_by_text("score", exact=True)
    page.goto(store.url)
    expect(score).to_be_in_viewport()
    page.reload()
    expect(score).to_be_in_viewport()
    link(page, "strong").click()
    expect(page.get_by_role("tab", name="Artifacts")).to_be_visible()
    page.go_back()
    expect(score).to_be_in_viewport()


def test_100_trials_leave_the_runs_in_sight_and_sorting_puts_the_best_first(store, page):
    page.goto(store.url)
    for name in ("strong", "weak", "mixed", "tuned", store.study.run_name):
        expect(link(page, name)).to_be_visible()
    expect(page.get_by_role("button", name="Load more")).to_have_count(0)

    # With folds and trials listed too.
    runs = store.url.partition("?")[0]
    page.goto(f"{runs}?searchFilter=&orderByKey=metrics.%60score%60&orderByAsc=false")
    scored = sorted([store.strong, store.weak, store.blend, store.tuned], key=lambda r: -r.score)
    for place, run in enumerate(scored):
        expect(page.locator(f'[row-index="{place}"]').filter(has_text=run.name)).to_be_visible()


def test_a_study_and_its_winner_link_to_each_other_and_pruned_trials_say_so(store, page):
    open_run(store, store.study.run_id)
    best = store.tuned.extra["best_parameters"]["n_neighbors"]
    expect(description(page).get_by_role("row", name="n_neighbors")).to_contain_text(str(best))
    expect(description(page)).to_contain_text(f"{store.tuned.score:.5g}")
    follow(page, "tuned")
    expect(page.get_by_role("heading", name="tuned")).to_be_visible()
    follow(page, store.study.run_name)
    follow(page, "trials")
    expect(page.get_by_text(re.compile(r"^trial \d+ \(pruned\)")).first).to_be_visible()


def test_a_blend_lists_its_members_with_links_and_weights(store, page):
    open_run(store, store.blend.run_id)
    expect(description(page).get_by_role("row").filter(has_text="strong")).to_contain_text("0.75")
    expect(page.get_by_text(re.compile(r"^data \(\w+\)")).first).to_be_visible()
    follow(page, "weak")
    expect(description(page)).to_contain_text(f"{store.weak.score:.5g}")


def test_a_run_says_what_it_is_with_its_notes_as_text(store, page):
    open_run(store, store.strong.run_id)
    expect(description(page)).to_contain_text(f"roc_auc {store.strong.score:.5g}")
    for note in store.strong.notes:
        expect(description(page)).to_contain_text(note)


def test_the_link_of_a_comparison_opens_on_any_port_and_shows_every_fold(store, page):
    page.goto(xp.compare("weak", "strong").link)
    expect(page.get_by_text("Comparing 2 Runs").first).to_be_visible()
    for fold, score in enumerate(store.strong.fold_scores):
        expect(page.get_by_text(f"fold_score.{fold}").first).to_be_attached()
        expect(page.get_by_text(f"{round(score, 3):g}", exact=True).first).to_be_attached()


def test_the_sidebar_stays_that_of_model_training(store, page):
    page.goto(store.url)
    link(page, "strong").click()
    expect(page.get_by_role("tab", name="Artifacts")).to_be_visible()
    page.goto(f"{store.base}/#/models/churn/versions/2")
    expect(page.get_by_role("heading", name="Version 2")).to_be_visible()
    for name in ("Runs", "Model registry"):
        expect(link(page, name)).to_be_visible()


def test_a_registered_model_shows_its_versions_without_blocks_of_json(store, page):
    page.goto(f"{store.base}/#/models/churn")
    expect(link(page, "Version 2")).to_be_in_viewport()
    expect(page.get_by_role("status").filter(has_text="champion").first).to_be_visible()
    assert '"evidence"' not in page.inner_text("body")


def test_plots_keep_chinese_and_long_names_readable(store, page):
    open_run(store, store.strong.run_id, "/artifacts/plots/confusion.svg")
    page.wait_for_function("[...document.images].some(each => each.naturalWidth > 500)")
    for plot, names in [("confusion", ["北京", "上海"]), ("importances", ["年龄"])]:
        query = f"run_uuid={store.strong.run_id}&path=plots/{plot}.svg"
        drawn = page.request.get(f"{store.base}/get-artifact?{query}").text()
        assert all(re.search(f"<text[^>]*>[^<]*{name}", drawn) for name in names)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_report_of_each_family_shows_among_its_runs_artifacts(store, page, name):
    result = xp.run(name, folds=2, **FAMILIES[name])
    report, (column, diagnostic) = xp.report(result.name), SHOWN[name]
    assert not report.not_shown
    if store.is_local:
        row = xp.explain(result.name, report.rows.index[0])
        total = row.base + row.contributions["contribution"].sum()
        assert np.isclose(total, row.prediction, 1e-3, 1e-4)

    open_run(store, result.run_id, "/artifacts/report.html")
    inside = page.frame_locator("iframe#html")
    expect(inside.get_by_role("heading", name=result.name)).to_be_visible()
    rows = inside.locator("#worst-rows")
    expect(rows.get_by_role("columnheader", name=column, exact=True)).to_be_attached()
    expect(rows.locator("tbody tr")).to_have_count(len(report.worst_rows))
    expect(inside.locator("#importances td").first).to_have_text(report.importances["input"][0])
    expect(inside.locator("#errors")).to_contain_text(diagnostic)
    assert inside.locator("#effects").count() == (column not in ("frames", "rank"))
    if column == "frames":
        assert rows.locator("img").first.evaluate("each => each.naturalWidth") > 0


def test_a_report_opens_from_disk_and_in_a_notebook_with_users_text_as_text(store, page, browser):
    report = xp.report("weak", "strong", by=["city", MARKUP], out="report.html")
    with browser.new_context(offline=True, viewport={"width": 800, "height": 600}) as context:
        alone, asked = context.new_page(), []
        alone.on("request", lambda request: asked.append(request.url))
        alone.goto(report.page.as_uri())
        assert asked == [report.page.as_uri()]
        assert alone.evaluate("document.documentElement.scrollWidth") <= 800
        shown = alone.inner_text("body")
        assert MARKUP in shown and CLASSES[1] in shown and not alone.locator("img").count()

        alone.set_content(report._repr_html_() + xp.explain("strong", "0001")._repr_html_())
        expect(alone.frame_locator("iframe").locator("#changes")).to_contain_text(MARKUP)
        assert MARKUP in alone.inner_text("body") and not alone.locator("img").count()
