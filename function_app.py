"""The Azure Functions bindings. The work is in `reconciler.functions`.

The worker refuses a union or a postponed annotation on a binding, so each has one plain class.
"""

import os

import azure.functions as func

from reconciler.functions import audit_routes, decisions, pages, review_routes, routes, triggers
from reconciler.model.jobs import QUEUE

app = func.FunctionApp(http_auth_level=func.AuthLevel.FUNCTION)


@app.event_grid_trigger(arg_name="event")
def role_event(event: func.EventGridEvent) -> None:
    triggers.on_event(event)


@app.timer_trigger(arg_name="timer", schedule=os.environ.get("RECONCILER_SCAN_SCHEDULE") or "0 0 * * * *")
def scan_timer(timer: func.TimerRequest) -> None:
    triggers.on_scan_timer()


@app.timer_trigger(arg_name="timer", schedule=os.environ.get("RECONCILER_NOTIFY_SCHEDULE") or "0 */5 * * * *")
def notify_timer(timer: func.TimerRequest) -> None:
    triggers.on_notify_timer()


@app.timer_trigger(arg_name="timer", schedule=os.environ.get("RECONCILER_REMEDIATE_SCHEDULE") or "0 32 * * * *")
def remediate_timer(timer: func.TimerRequest) -> None:
    triggers.on_remediate_timer()


@app.queue_trigger(arg_name="message", queue_name=QUEUE, connection="AzureWebJobsStorage")
def scan_worker(message: func.QueueMessage) -> None:
    triggers.on_message(message.get_body())


@app.queue_trigger(arg_name="message", queue_name=f"{QUEUE}-poison", connection="AzureWebJobsStorage")
def poison_worker(message: func.QueueMessage) -> None:
    triggers.on_poison(message.get_body())


@app.route(route="scans", methods=["POST"])
def start_scan(req: func.HttpRequest) -> func.HttpResponse:
    return routes.start_scan(req)


@app.route(route="scans/{id}", methods=["GET"])
def scan_status(req: func.HttpRequest) -> func.HttpResponse:
    return routes.scan_status(req)


@app.route(route="findings", methods=["GET"])
def list_findings(req: func.HttpRequest) -> func.HttpResponse:
    return routes.list_findings(req)


@app.route(route="findings/{id}", methods=["GET"])
def get_finding(req: func.HttpRequest) -> func.HttpResponse:
    return routes.get_finding(req)


@app.route(route="health", methods=["GET"])
def health(req: func.HttpRequest) -> func.HttpResponse:
    return routes.health(req)


@app.route(route="report", methods=["GET"])
def report(req: func.HttpRequest) -> func.HttpResponse:
    return routes.report(req)


@app.route(route="access", methods=["GET"])
def access(req: func.HttpRequest) -> func.HttpResponse:
    return audit_routes.access(req)


@app.route(route="history", methods=["GET"])
def history(req: func.HttpRequest) -> func.HttpResponse:
    return audit_routes.history(req)


@app.route(route="doctor", methods=["GET"])
def doctor(req: func.HttpRequest) -> func.HttpResponse:
    return routes.doctor(req)


@app.route(route="check", methods=["POST"])
def check(req: func.HttpRequest) -> func.HttpResponse:
    return review_routes.check(req)


@app.route(route="explain", methods=["POST"])
def explain(req: func.HttpRequest) -> func.HttpResponse:
    return review_routes.explain(req)


# These take no key. They are served only to people whom the platform has signed in.
@app.route(route="view", methods=["GET"], auth_level=func.AuthLevel.ANONYMOUS)
def view(req: func.HttpRequest) -> func.HttpResponse:
    return pages.view(req)


@app.route(route="view/access", methods=["GET"], auth_level=func.AuthLevel.ANONYMOUS)
def view_access(req: func.HttpRequest) -> func.HttpResponse:
    return pages.view_access(req)


@app.route(route="view/findings/{id}", methods=["GET"], auth_level=func.AuthLevel.ANONYMOUS)
def view_finding(req: func.HttpRequest) -> func.HttpResponse:
    return pages.view_finding(req)


@app.route(route="findings/{id}/ack", methods=["POST"], auth_level=func.AuthLevel.ANONYMOUS)
def acknowledge(req: func.HttpRequest) -> func.HttpResponse:
    return decisions.acknowledge(req)


@app.route(route="findings/{id}/ack", methods=["DELETE"], auth_level=func.AuthLevel.ANONYMOUS)
def withdraw(req: func.HttpRequest) -> func.HttpResponse:
    return decisions.withdraw(req)


@app.route(route="findings/{id}/removal", methods=["POST"], auth_level=func.AuthLevel.ANONYMOUS)
def schedule_removal(req: func.HttpRequest) -> func.HttpResponse:
    return decisions.schedule_removal(req)


@app.route(route="findings/{id}/removal", methods=["DELETE"], auth_level=func.AuthLevel.ANONYMOUS)
def cancel_removal(req: func.HttpRequest) -> func.HttpResponse:
    return decisions.cancel_removal(req)
