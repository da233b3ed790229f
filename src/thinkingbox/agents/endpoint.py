"""An HTTP endpoint as the agent: one POST for each turn, never sent twice, answered with `{"reply": "..."}`."""

from thinkingbox.agents.driver import LONGEST_REPLY, bad_reply, crashed
from thinkingbox.agents.turn import Turn, as_json
from thinkingbox.core.errors import Fault
from thinkingbox.models.outside import EndpointSettings
from thinkingbox.net.client import Http
from thinkingbox.net.errors import HttpError

_WRONG_ADDRESS_OR_KEY = {*range(300, 400), 401, 403, 404, 405, 407, 501}
_BUSY = {429, 502, 503, 504}
_LEFT_TO_THE_TURN = 1e7
"""The turn's own clock ends the wait, because it stops while our tools are working."""


class EndpointDriver:
    def __init__(self, settings: EndpointSettings, http: Http) -> None:
        self._settings = settings.model_copy(update={"timeout": _LEFT_TO_THE_TURN})
        self._http = http

    async def answer(self, turn: Turn) -> str:
        settings = self._settings
        try:
            body = await self._http.post(
                settings.endpoint_url,
                as_json(turn),
                settings,
                may_retry=lambda error: False,
                max_bytes=8 * LONGEST_REPLY,
            )
        except HttpError as error:
            what = f"answered {error.status}.\n{error}" if error.status else f"gave no answer. {error}"
            if error.status in _BUSY:
                raise Fault("provider", f"The agent is unavailable: {settings.name} {what}") from None
            if error.status in _WRONG_ADDRESS_OR_KEY or not error.reached:
                raise Fault("provider", f"The agent cannot be reached: {settings.name} {what}", fatal=True) from None
            if error.kind in ("garbled", "too_large"):
                raise bad_reply(f'The agent must answer with {{"reply": "..."}}.\n{error}') from None
            raise crashed(f"The agent {what}") from None
        if not isinstance(body, dict) or not isinstance(body.get("reply"), str):
            raise bad_reply(f'The agent must answer with {{"reply": "..."}}.\nIt sent {repr(body)[:300]}')
        return str(body["reply"])
