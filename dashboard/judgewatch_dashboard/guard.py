"""Checks requests before Streamlit, which by itself admits any localhost page on any port."""

from urllib.parse import quote, unquote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from judgewatch.model.hosts import is_own_name
from judgewatch.settings.login import Role
from judgewatch_dashboard.launch import Launch
from judgewatch_dashboard.roles import SIGN_INS

CALLBACK_PATH = "/oauth2callback"
_LOGIN_PATH, _HEALTH_PATH = "/auth/login", "/_stcore/health"
_FILES = {"/media/": ("full", "viewer"), "/_stcore/upload_file/": ("full",)}
_RETURN_COOKIE = "judgewatch_return"
_SET_PUBLIC_URL = "If this is the dashboard's own address, put it in the settings as public_url."


class Guard:
    def __init__(self, app: ASGIApp, launch: Launch) -> None:
        self._app, self._launch = app, launch

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] == _HEALTH_PATH:
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)

        async def amend(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._amend(request, MutableHeaders(scope=message))
            await send(message)

        if not (refusal := self._refusal(request)):
            await self._app(scope, receive, amend)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await PlainTextResponse(refusal, 403)(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> str | None:
        launch, login = self._launch, self._launch.login
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if origin not in (None, f"http://{host}", f"https://{host}", launch.origin):
            return f"Other web pages may not call this dashboard. {_SET_PUBLIC_URL}"
        if not (login.issuer or is_own_name(host, launch.host, launch.public_url)):
            return f"The dashboard does not answer to this name. {_SET_PUBLIC_URL}"
        if not login.header:
            return (
                _refused_file(request, SIGN_INS.role_of(request.cookies)) if login.issuer else None
            )
        if not (request.client and login.trusts(request.client.host)):
            return "Open the dashboard through its proxy. If you did, add that to login.proxies."
        # With two, one may be the visitor's own.
        if len(names := request.headers.getlist(login.header)) != 1 or not names[0].strip():
            return f"Open the dashboard through its proxy, which must set {login.header} once."
        if not (role := login.role_of(name := header_name(names[0]))):
            return f"{name} may not enter. Ask whoever runs judgewatch to add you to login.allow."
        return _refused_file(request, role)

    def _amend(self, request: HTTPConnection, headers: MutableHeaders) -> None:
        # Inside another site's frame, a click meant for that site could land on our buttons.
        headers.append("Content-Security-Policy", "frame-ancestors 'self'")
        if self._launch.login.issuer:
            _return_to_the_view(request, headers)
        if self._launch.origin.startswith("https:") and self._launch.login.issuer:
            headers.raw[:] = [
                (name, value + b"; Secure" if name == b"set-cookie" else value)
                for name, value in headers.raw
            ]


def _refused_file(request: HTTPConnection, role: Role | None) -> str | None:
    """Streamlit gives a file to anyone who has its address."""
    path = "/" + request.scope["path"].lstrip("/")
    for start, roles in _FILES.items():
        if path.startswith(start) and role not in roles:
            return "Your role does not allow this." if role else "Sign in, and open the page again."
    return None


def header_name(value: str) -> str:
    """Proxies write UTF-8, and headers are read as Latin-1."""
    return value.encode("latin-1").decode("utf-8", "replace").strip()


def _return_to_the_view(request: HTTPConnection, headers: MutableHeaders) -> None:
    """Streamlit ends a sign-in on the front page, which would lose the link in an alert."""
    path = request.scope["path"]
    if path == _LOGIN_PATH:
        came_from = urlsplit(request.headers.get("referer", ""))
        view = quote(f"{came_from.path}?{came_from.query}"[:1000].rstrip("?"), safe="")
        headers.append("Set-Cookie", f"{_RETURN_COOKIE}={view}; Path=/; Max-Age=600; HttpOnly")
    elif path == CALLBACK_PATH and "location" in headers:
        view = quote(unquote(request.cookies.get(_RETURN_COOKIE, "")), safe="/?&=%+")
        headers["Location"] = "/" + view.lstrip("/")
