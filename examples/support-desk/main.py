"""A day at the support desk."""

import functools

import desk
from gateway import running_gateway

from slateplane import Records

# Ids hold nothing personal, since the audit log keeps the id of a deleted record.
EARLIER = [
    ("t-1", "okonkwo@example.org", "Kettle arrived with a cracked lid", "The box was crushed."),
    ("t-2", "lindqvist@example.org", "Charged twice", "I live at 12 Quayside Wynd."),
]
TODAY = ("t-3", "lindqvist@example.org", "My kettles have cracks", "Call me on 07700900461.")


def receive(tickets: Records, id: str, customer: str, subject: str, message: str) -> None:
    tickets.create(id, {"customer": customer, "subject": subject, "messages": message})
    print(f"inbox: {id}, {subject!r}")


def stop_the_story(error: Exception, _id: str | None) -> None:
    raise error


def main() -> None:
    with running_gateway() as tickets_as:
        agent, supervisor, payer, privacy = map(
            tickets_as, ["agent", "supervisor", "payer", "privacy"]
        )
        # Each of these would be a process of its own that runs all day, without `drain`.
        until_idle = {"drain": True, "on_error": stop_the_story}
        triage_job = functools.partial(desk.triage, agent)
        triage = functools.partial(agent.work, "triage", triage_job, concurrency=2, **until_idle)
        review = functools.partial(supervisor.work, "review", desk.review, **until_idle)
        pay = functools.partial(payer.work, "pay", desk.pay, **until_idle)

        print("== Last week")
        for ticket in EARLIER:
            receive(agent, *ticket)
        for step in (triage, review, pay):
            step()

        print("\n== An agent finds an earlier ticket, and a person decides on the refund")
        receive(agent, *TODAY)
        triage()
        review()

        print("\n== The amount changes before it is paid")
        agent.update(
            "t-3",
            lambda ticket: {"amount": desk.value(ticket, "amount") * 3},
            evidence="All three kettles are cracked",
        )
        [voided] = agent.history("t-3", field="approval", order="newest", limit=1)["events"]
        print(f"history: approval is unset: {voided['evidence']}")
        for step in (pay, review, pay):
            step()

        print("\n== A customer asks to be erased")
        desk.erase(privacy, "lindqvist@example.org")
        print("left:", [ticket["id"] for ticket in agent.list(fields=[])])
        print("a search for their street finds:", list(agent.list(search="Quayside")))


if __name__ == "__main__":
    main()
