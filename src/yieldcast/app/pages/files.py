"""Dropping files in, seeing how each was read, and settling what they leave open."""

import re
from collections import Counter

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from yieldcast.app import uploads
from yieldcast.app.pages.answering import Form, page, session_of
from yieldcast.app.session import Session
from yieldcast.core.settings.project import read_project
from yieldcast.tasks.survey.findings import Kind

_ANSWER = "answer:"


def show(request: Request) -> Response:
    session = session_of(request)
    workspace = session.workspace
    if session.in_demo:
        return page(request, "demo_files")
    if not workspace.is_managed:
        return page(request, "own_project", project=read_project(workspace.file))
    workspace.save()
    survey = workspace.survey()
    return page(
        request,
        "files",
        workspace=workspace,
        survey=survey,
        files=survey.files,
        alike=Counter((q.setting, q.choices) for q in survey.questions if q.required),
        has_weather=bool(survey.used(Kind.WEATHER)),
        may_use_imagery=bool(survey.used(Kind.BOUNDARIES)) or workspace.imagery == "files",
        uploads=uploads,
        for_a_form=_for_a_form,
    )


async def upload(request: Request) -> Response:
    """The body is the file itself, so that it goes straight to disk."""
    name, replace = request.query_params.get("name", ""), "replace" in request.query_params
    if int(request.headers.get("content-length", 0)) > uploads.MAX_BYTES:
        raise uploads.TooLargeError(name)
    workspace = await run_in_threadpool(session_of(request).to_change)
    try:
        await uploads.receive(workspace.folder, name, request.stream(), replace)
    except ClientDisconnect:
        return Response(status_code=400)
    await run_in_threadpool(workspace.files_changed)
    return Response(status_code=204)


def answer(session: Session, form: Form) -> str:
    """With `all`, an answer also goes to every other file that was asked the same."""
    workspace, file = session.to_change(), form.get("file", "")
    given = {k.removeprefix(_ANSWER): v for k, v in form.items() if k.startswith(_ANSWER)}
    answers = {name: dict(own) for name, own in workspace.choices.answers.items()}
    answers.setdefault(file, {}).update(given)
    asked = [question for question in workspace.survey().questions if question.required]
    same = {(q.setting, q.choices) for q in asked if q.file == file and q.setting in given}
    for question in asked if form.get("all") else ():
        if (question.setting, question.choices) in same:
            answers.setdefault(question.file, {})[question.setting] = given[question.setting]
    kept = {name: {k: v for k, v in own.items() if v} for name, own in answers.items()}
    workspace.choose(answers={name: own for name, own in kept.items() if own})
    return "/files"


def choose_sources(session: Session, form: Form) -> str:
    workspace = session.workspace
    chosen = {key: form[key] for key in ("name", "imagery", "weather") if key in form}
    now = workspace.choices.model_dump() | {"imagery": workspace.imagery}
    if changed := {key: value for key, value in chosen.items() if value != now[key]}:
        session.to_change().choose(**changed)
    return "/files#sources" if workspace.obstacle() else "/run"


def unpack(session: Session, form: Form) -> str:
    uploads.unpack(session.to_change().folder, form.get("file", ""))
    return reread(session, form)


def reread(session: Session, _: Form) -> str:
    session.to_change().files_changed()
    return "/files"


def adopt(session: Session, _: Form) -> str:
    session.leave()
    session.workspace.adopt()
    return "/files"


def _for_a_form(question: str) -> str:
    """Without the sentences that say how to answer in a project file."""
    sentences = re.split(r"(?<=[.?]) (?=[A-Z])", question)
    return " ".join(s for s in sentences if not re.search(r"`| under \[", s)) or question
