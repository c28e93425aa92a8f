"""The shop's state. Each worker process has its own copy of it."""

import shop


class Orders:
    def reset(self) -> None:
        shop.cancelled.clear()

    def verify(self) -> bool:
        return not shop.cancelled

    def snapshot(self) -> dict[str, list[str]]:
        return {"cancelled": shop.cancelled}
