import asyncio
from concurrent.futures import ThreadPoolExecutor
from copy import copy

from sayso_client import Call, SaysoError, Session, describe
from tests.client.drivers.base import Driver


class InProcess(Driver):
    def start(self):
        self.session = Session(self.token, url=self.url, patience=self.patience)
        self.request.addfinalizer(self.session.close)


class Decorator(InProcess):
    def turn(self, *calls):
        def attempt(arguments):
            heard, session = [], copy(self.session)
            session.on_comment = heard.append
            try:
                return "\n".join([session.guard(self.operation)(self.pay)(**arguments), *heard])
            except SaysoError as error:
                return describe(error)

        with ThreadPoolExecutor() as pool:
            return list(pool.map(attempt, calls))


class AsyncCall(InProcess):
    runner = "sayso"

    def turn(self, *calls, key=None):
        async def attempt(call):
            try:
                return describe(await self.session.aperform(call, key and self.session.action_id(call, key)))
            except SaysoError as error:
                return describe(error)

        async def together():
            return await asyncio.gather(*(attempt(Call("pay", arguments)) for arguments in calls))

        return asyncio.run(together())

    def replay(self, *calls):
        self.turn(*calls, key="step-1")
        return self.turn(*calls, key="step-1")
