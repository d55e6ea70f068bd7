"""MLflow's own page, with three things mended that its settings do not reach."""

import json
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Any

App = Callable[..., Awaitable[None]]

# MLflow forgets a shared view on Back or a reload, and falls back on the one that the browser has
# stored. And it shows a report in a frame that may download nothing, and opens its Assistant over
# a third of the window on each new port.
_SCRIPT = """<script>
for (const [id, view] of Object.entries(%s)) {
  const key = `MLflowLocalStorage-1.1-ExperimentPage-${JSON.stringify([id])}-ReactComponentState`;
  if (!localStorage.getItem(key)) localStorage.setItem(key, JSON.stringify(view));
}
localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true");
HTMLIFrameElement.prototype.setAttribute = function (name, value) {
  const more = name === "sandbox" ? " allow-downloads" : "";
  Element.prototype.setAttribute.call(this, name, value + more);
};
</script>"""


def with_start_page(app: App, views: dict[str, Any]) -> App:
    """`views` has the table's state by the experiment's number."""
    from starlette.responses import HTMLResponse

    page = files("mlflow.server").joinpath("js/build/index.html").read_text("utf-8")
    script = _SCRIPT % json.dumps(views).replace("<", "\\u003c")
    response = HTMLResponse(page.replace("<head>", f"<head>{script}", 1))

    async def mended(scope: dict[str, Any], receive: Any, send: Any) -> None:
        await (response if scope.get("path") == "/" else app)(scope, receive, send)

    return mended
