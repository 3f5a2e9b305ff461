"""Opening the model and the port."""

import socket

from seqkit.console import say
from seqkit.data import text
from seqkit.errors import UserError
from seqkit.extras import import_extra
from seqkit.infer.model_folder import Model, find_model, load_model
from seqkit.infer.predictor import Predictor
from seqkit.loading import Overrides, take_settings
from seqkit.memory import keep_few_kernels
from seqkit.serving.settings import ServeSettings


def serve_model(model: Model, overrides: Overrides) -> None:
    modules = ("uvicorn", "fastapi", "python_multipart")
    uvicorn, *_ = (import_extra(name, "fastapi python-multipart uvicorn", "Servers") for name in modules)
    from seqkit.serving.app import build_app

    settings, overrides = take_settings(ServeSettings, overrides)
    keep_few_kernels()
    predictor = load_model(model, overrides)
    _try_companions(predictor)
    app = build_app(predictor, settings)
    family, host = (socket.AF_INET6, f"[{settings.host}]") if ":" in settings.host else (socket.AF_INET, settings.host)
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise UserError(f"Cannot listen at {host}:{settings.port}: {error.strerror}. Set host or port.") from error
    # Connections inherit this. Without it, each answer waits 40 ms for the client's acknowledgement of its header.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    say(f"serving at http://{host}:{listener.getsockname()[1]}, with its API described under /docs; Ctrl-C ends")
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _try_companions(predictor: Predictor) -> None:
    """Models that the search consults are opened by a prediction. One that does not fit must not wait for a client."""
    task = predictor.task
    companions = [find_model(path) for name, path in task.recipe.task_files().items() if name.startswith("search.")]
    if companions and all(task.fields[field] is text for field in task.inputs):
        predictor.predict_detailed([dict.fromkeys(task.inputs, "a")])
