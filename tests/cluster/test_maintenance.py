"""The weekly CronJob."""

from cluster.servers import eventually
from support.sample import EXPECTED_RULES


def test_maintenance_runs_on_its_schedule_and_keeps_the_nights_rules(site, market):
    site.install(market)
    assert site.night("--entrypoint=dealer-rules").wait() == "Succeeded"
    site.install(market, maintenance={"cron": "* * * * *"})

    def ended():
        pods = site.namespace.list("pods?labelSelector=app.kubernetes.io/component=maintain")
        return [pod for pod in pods if pod["status"]["phase"] in ("Succeeded", "Failed")]

    pod = eventually(ended, "maintenance")[0]
    assert pod["status"]["phase"] == "Succeeded", site.log(pod)
    assert market.verdicts() == EXPECTED_RULES
