"""Opening the model and the port."""

import socket

from seqkit.console import say
from seqkit.errors import UserError
from seqkit.extras import import_extra
from seqkit.infer.model_folder import Model, load_model
from seqkit.loading import Overrides, take_settings
from seqkit.memory import keep_few_kernels
from seqkit.serving.settings import ServeSettings


def serve_model(model: Model, overrides: Overrides) -> None:
    modules = ("uvicorn", "fastapi", "python_multipart")
    uvicorn, *_ = (import_extra(name, "fastapi python-multipart uvicorn", "Servers") for name in modules)
    from seqkit.serving.app import build_app

    settings, overrides = take_settings(ServeSettings, overrides)
    keep_few_kernels()
    app = build_app(load_model(model, overrides), settings)
    family, host = (socket.AF_INET6, f"[{settings.host}]") if ":" in settings.host else (socket.AF_INET, settings.host)
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise UserError(f"Cannot listen at {host}:{settings.port}: {error.strerror}. Set host or port.") from error
    # Connections inherit this. Without it, each answer waits 40 ms for the client's acknowledgement of its header.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    say(f"serving at http://{host}:{listener.getsockname()[1]}, with its API described under /docs; Ctrl-C ends")
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
