"""Prometheus metrics. No label ever holds a post's text or id."""

from contextlib import AbstractContextManager

from prometheus_client import Counter, Gauge, Histogram, Info

RECORDS = Counter("hatesift_records", "Records read from the input topics")
POSTS = Counter("hatesift_posts", "Posts labeled", ["label"])
ATTRIBUTES = Counter("hatesift_attributes", "Posts that reach the model's threshold for an attribute", ["attribute"])
ALERTS = Counter("hatesift_alerts", "Posts that raised an alert when they were scored", ["reason"])
RULES = Counter("hatesift_rule_decisions", "Posts that a rule of the policy decided", ["rule"])
POLICY_REFUSED = Gauge("hatesift_policy_refused", "1 while the policy file is broken, and the last good one serves")
OVER_BUDGET = Counter("hatesift_over_budget", "Posts that passed only because the budget raised the review threshold")
EVENTS = Counter("hatesift_events", "Events delivered, by topic without its prefix", ["topic"])
SKIPPED = Counter("hatesift_skipped", "Keep-alives and feed events that are not posts")
FEED_QUIET = Gauge("hatesift_feed_quiet_seconds", "Since the live feed's last post; 0 without a live feed")
LAG = Gauge("hatesift_consumer_lag", "Records not yet finished", ["topic", "partition"])
CACHE = Counter("hatesift_cache_lookups", "Texts looked up in the score cache", ["result"])
STAGES = Counter("hatesift_scored_by", "Posts scored, by the stage that settled them", ["stage"])
SCREEN_AUDITS = Counter("hatesift_screen_audits", "Plain posts that the full model labeled too", ["result"])
MODEL = Info("hatesift_model", "The bundle and the engine that score")
SWAPS = Counter("hatesift_model_swaps", "Promoted models that were swapped in, or refused", ["result"])
TAKEN = Counter("hatesift_role_events", "Events that a role has stored or dropped", ["role"])
DROPPED = Counter("hatesift_role_drops", "Events that a role has turned away or given up", ["role", "reason"])
REFUSED = Gauge("hatesift_role_refused", "1 while a role's consumer group fills another store", ["role"])
WEBHOOKS = Counter("hatesift_webhook_requests", "Requests to webhooks", ["result"])
ACTIONS = Counter("hatesift_action_requests", "Attempts at an action", ["sink", "result"])
ACTIONS_PAUSED = Gauge("hatesift_actions_paused", "1 while the limit has paused automatic actions")
ACTIONS_OPEN = Gauge("hatesift_actions_open", "Actions that are failing, or that a person must take back")
WAITING = Gauge("hatesift_role_waiting", "1 while a role waits for its store", ["role"])
REVIEW_THRESHOLD = Gauge("hatesift_review_threshold", "Where the budget has put it; 0 without a budget")
DRIFT = Gauge("hatesift_drift_signal", "The last window's effect sizes, where 1 is the limit", ["signal"])
DRIFT_WINDOWS = Counter("hatesift_drift_windows", "Windows judged", ["result"])
REQUESTS = Counter("hatesift_http_requests", "Answers of the API", ["status"])
BATCH_POSTS = Histogram("hatesift_batch_posts", "Posts in a batch", buckets=[4**n for n in range(8)])
BATCH_TOKENS = Histogram("hatesift_batch_tokens", "Estimated tokens in a batch", buckets=[4**n for n in range(2, 10)])
STAGE_SECONDS = Histogram(
    "hatesift_stage_seconds",
    "Time that a batch spends in each stage",
    ["stage"],
    buckets=[0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10],
)

# A rule on a counter's increase misses the first one, unless the counter was there before at 0.
for counter, values in ((SWAPS, ("done", "refused")), (DRIFT_WINDOWS, ("quiet", "alarm")), (EVENTS, ("dead-letter",))):
    for value in values:
        counter.labels(value)
SCREEN_AUDITS.labels("disagreed")
WEBHOOKS.labels("refused")
DROPPED.labels("queue", "retention")
DROPPED.labels("webhooks", "expired")


def timed(stage: str) -> AbstractContextManager[object]:
    return STAGE_SECONDS.labels(stage).time()
