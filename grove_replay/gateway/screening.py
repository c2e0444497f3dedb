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
            self.span(span)
        instalment.policy = self.policy

    def span(self, span: Arrival) -> None:
        span.attributes = self.attributes(span.attributes)
        span.name, span.scope = self.title(span.name), self.shaper.name(span.scope)
        if span.error is not None:
            span.error = self.error(span.error, span.attributes)
        for event in span.events:
            event.name, event.attributes = self.title(event.name), self.attributes(event.attributes)
        for link in span.links:
            link.attributes = self.attributes(link.attributes)
