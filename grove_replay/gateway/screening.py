"""Takes every part of what the gateway receives through the screen."""

from grove_replay.gateway.arrivals import Arrival, Instalment
from grove_replay.settings import ContentSettings
from grove_replay.traces.screening import Screen
from grove_replay.traces.text import Shaper


class ArrivalScreen(Screen):
    def __init__(self, settings: ContentSettings) -> None:
        super().__init__(Shaper(settings))
        self.policy = settings.digest()

    def instalment(self, instalment: Instalment) -> None:
        instalment.resource = self.attributes(instalment.resource)
        for span in instalment.spans:
            self.arrival(span)
        instalment.policy = self.policy

    def arrival(self, span: Arrival) -> None:
        span.attributes, span.scope = self.span(span, span.attributes), self.shaper.name(span.scope)
        for link in span.links:
            link.attributes = self.attributes(link.attributes)
