"""What each member of the desk does. Rules stand where a real desk would ask a model."""

import sys

from slateplane import Claim, Record, Records

DEFAULT_REFUND = 20


def value(record: Record, field: str):
    return record["fields"][field].get("value")


def version(record: Record, field: str) -> int:
    return record["fields"][field]["version"]


def triage(tickets: Records, claim: Claim) -> None:
    """Proposes what the most similar earlier ticket was paid."""
    subject = value(claim.get(fields=["subject"]), "subject")
    page = tickets.list_page(search=subject, fields=["paid"], limit=5)
    earlier = [each for each in page["records"] if value(each, "paid") is not None]
    amount, reason = DEFAULT_REFUND, "No earlier ticket is like it"
    if earlier:
        best = earlier[0]
        amount, reason = value(best, "paid"), f"{best['id']} was paid as much"
        print(f'agent: {claim.id} is like {best["id"]}: "{best["snippet"]}"')
    print(f"agent: proposes {amount} EUR for {claim.id}")
    # The reason quotes nothing of the other ticket, so erasing that one leaves nothing here.
    writes = {"amount": amount, "similar": [each["id"] for each in earlier]}
    claim.release(done=True, writes=writes, evidence=reason)


def review(claim: Claim) -> None:
    """Asks the person at the terminal. With nobody there, the answer is yes."""

    def decide(ticket: Record) -> dict[str, str]:
        question = f"supervisor: refund {value(ticket, 'amount')} EUR for {ticket['id']}? [Y/n] "
        if sys.stdin.isatty():
            answer = input(question)
        else:
            print(question + (answer := "y"))
        return {"approval": "denied" if answer.strip().lower().startswith("n") else "approved"}

    # The amount that was shown is a premise. If it changes meanwhile, the person is asked again.
    claim.update(decide)


def pay(claim: Claim) -> None:
    ticket = claim.get()
    amount, approval = value(ticket, "amount"), value(ticket, "approval")
    if approval is None:
        print(f"payer: {amount} EUR for {claim.id} has no approval, so it goes back to review")
        claim.release(reopen=["review"])
        return
    paid = amount if approval == "approved" else 0
    premises = {field: version(ticket, field) for field in ("amount", "approval")}
    claim.release(done=True, writes={"paid": paid}, premises=premises)
    print(f"payer: paid {paid} EUR for {claim.id}")


def erase(tickets: Records, customer: str) -> None:
    for ticket in tickets.list(where={"customer": customer}):
        # A record with a live lease cannot be deleted.
        for field, state in ticket["fields"].items():
            if state.get("state") == "held":
                tickets.cancel(ticket["id"], field, evidence="The customer asked to be erased")
        tickets.delete(ticket["id"])
        print(f"privacy: erased {ticket['id']}")
