"""The PromQL that panels share. Each result is one for the model, however many replicas it has."""

CHAMPION = 'contender="champion"'


def series(metric: str, *matchers: str) -> str:
    """The chosen model's series of `levbag_<metric>`, from every replica."""
    selector = ", ".join(['model="$model"', *matchers])
    return f"levbag_{metric}{{{selector}}}"


def on_replicas(values: str, replicas: str) -> str:
    """Those of the values that come from a replica with a series in `replicas`."""
    return f"{values} and on (job, instance) {replicas}"


def aggregate(operator: str, values: str, by: str = "") -> str:
    return f"{operator} by ({by}) ({values})" if by else f"{operator}({values})"


def leaders(metric: str, *matchers: str, by: str = "") -> str:
    """A gauge as the leader shows it. Another replica's copy may be behind, or left from its term.

    Two scrapes around a takeover can each find a leader, hence the `max`.
    """
    return aggregate("max", on_replicas(series(metric, *matchers), f"{series('leader')} == 1"), by)


def rate(counter: str, *matchers: str, by: str = "") -> str:
    """Per second. Each replica counts only its own commits, so they add up."""
    return aggregate("sum", f"rate({series(counter, *matchers)}[$__rate_interval])", by)


def increase(counter: str, *matchers: str, over: str, by: str = "") -> str:
    return aggregate("sum", f"increase({series(counter, *matchers)}[{over}])", by)


def quantile(share: float, histogram: str) -> str:
    return f"histogram_quantile({share}, {rate(f'{histogram}_bucket', by='le')})"


def seconds_since(timestamp: str) -> str:
    """By replica, as of each scrape, so that the time since the scrape isn't counted."""
    return f"(timestamp({series(timestamp)}) - {series(timestamp)})"


def or_zero(total: str) -> str:
    """For a total whose series may not exist yet. It has no value while nothing is scraped."""
    return f"({total} or 0 * count({series('info')}))"
