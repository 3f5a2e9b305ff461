"""The endpoints."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from importlib.resources import files as package_files
from typing import Annotated, Any

from fastapi import FastAPI, Request, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from pydantic import BaseModel, ConfigDict, Field
from starlette.types import ASGIApp, Receive, Scope, Send

from seqkit.data import FileField, Record
from seqkit.errors import UserError
from seqkit.files import json_line
from seqkit.infer.predictor import Predictor
from seqkit.serving.batcher import Batcher
from seqkit.serving.intake import Intake
from seqkit.serving.settings import ServeSettings
from seqkit.task import Prediction


class Answer(BaseModel):
    """What `seqkit predict --json` writes. Each task adds its own details."""

    model_config = ConfigDict(extra="allow")

    text: str


class Answers(BaseModel):
    predictions: list[Answer]


class Problem(BaseModel):
    detail: str


class Inputs(BaseModel):
    model_config = ConfigDict(extra="forbid")

    inputs: Annotated[list[Any], Field(examples=[["A text."]])]
    """Each is the one input field's value, or an object with all of them. A file is {"base64": ..., "name": ...}."""


_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"model": Answers},
    413: {"description": "The body is past max_body_bytes."},
    422: {"model": Problem, "description": "An input cannot be used, or is past a limit."},
    503: {"model": Problem, "description": "max_queue requests are open already."},
}


class _QueueLimit:
    """Refuses before the body is read, so that a full server takes on no more memory."""

    def __init__(self, app: ASGIApp, most: int) -> None:
        self.app, self.most, self.open = app, most, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self.app(scope, receive, send)
        if self.open >= self.most:
            refusal = JSONResponse({"detail": "The queue is full. Try again shortly."}, 503, {"Retry-After": "1"})
            return await refusal(scope, receive, send)
        self.open += 1
        try:
            await self.app(scope, receive, send)
        finally:
            self.open -= 1


def build_app(predictor: Predictor, settings: ServeSettings) -> FastAPI:
    task, batcher = predictor.task, Batcher(predictor)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        worker = asyncio.create_task(batcher.run())
        yield
        worker.cancel()

    app = FastAPI(
        title=f"seqkit: {task.recipe.task}",
        description=f"The input fields are {', '.join(task.inputs)}.",
        version=version("seqkit"),
        lifespan=lifespan,
        max_body_size=settings.max_body_bytes,
        redoc_url=None,
    )
    app.add_middleware(_QueueLimit, settings.max_queue)

    async def answer(read: Callable[[Intake], list[Record]]) -> Response:
        with closing(Intake(task, settings)) as intake:
            try:
                results = await batcher.predict(await asyncio.to_thread(read, intake))
                predictions = [_as_json(result) for result in results]
            except UserError as error:
                return _problem(intake.without_paths(str(error)))
            return Response(
                intake.without_paths(json_line({"predictions": predictions})), media_type="application/json"
            )

    @app.post("/predict", responses=_RESPONSES)
    async def predict(body: Inputs) -> Response:
        """A prediction for each input."""
        return await answer(lambda intake: intake.from_json(body.inputs))

    @app.post("/upload", responses=_RESPONSES)
    async def upload(files: list[UploadFile]) -> Response:
        """A prediction for each clip or picture. For other tasks, one for each input in the uploaded tables."""
        contents = [(file.filename or "upload", await file.read()) for file in files]
        return await answer(lambda intake: intake.from_files(contents))

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """The server is up. It also says what each input field takes, and the limits."""
        return {
            "status": "ok",
            "task": task.recipe.task,
            "inputs": {field: _kind(task.fields[field]) for field in task.inputs},
            "limits": settings.model_dump(exclude={"host", "port"}),
        }

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(package_files(__package__).joinpath("page.html").read_text("utf-8"))

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        """FastAPI's own answer would repeat the whole input."""
        first = error.errors()[0]
        usage = 'Send {"inputs": [...]} as application/json to /predict, or a form with `files` to /upload.'
        return _problem(f"{'.'.join(map(str, first['loc']))}: {first['msg']}. {usage}")

    return app


def _kind(parser: Callable[[Any], Any]) -> str:
    if isinstance(parser, FileField):
        return "file"
    try:
        parser("a")
    except ValueError:
        return "data"
    return "text"


def _as_json(result: Prediction | Exception) -> dict[str, Any]:
    if isinstance(result, Exception):
        raise result
    return result.as_json()


def _problem(detail: str) -> Response:
    return JSONResponse({"detail": detail[:2000].encode(errors="replace").decode()}, 422)
