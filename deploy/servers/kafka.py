"""Apache Kafka: one node, or several that replicate every topic."""

import json
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from deploy.servers.process import HOST, Certificate, Group, Server, free_port, lasting_ports, quoted
from deploy.servers.programs import DEPLOY, java, run


class Kafka(Server):
    """A KRaft node. `sasl` is a user and password for the PLAIN mechanism. `extra` is further settings."""

    ready = "Kafka Server started"

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        sasl: tuple[str, str] | None = None,
        tls: Certificate | None = None,
        extra: dict[str, str] | None = None,
    ) -> None:
        super().__init__(folder, port)
        self.sasl, self.tls, self.extra = sasl, tls, extra or {}
        self.protocol = ("SASL_" if sasl else "") + ("SSL" if tls else "PLAINTEXT")
        self.cluster_id = uuid.uuid4().hex[:22]

    def prepare(self) -> list[str]:
        controller = f"{HOST}:{free_port()}"
        settings = {
            "log.dirs": str(self.folder / "data"),
            "listeners": f"CLIENT://{self.address},CONTROLLER://{controller}",
            "controller.quorum.voters": f"1@{controller}",
            "listener.security.protocol.map": f"CLIENT:{self.protocol},CONTROLLER:PLAINTEXT",
            **self.extra,
        }
        if self.sasl:
            user, password = map(quoted, self.sasl)
            settings["sasl.enabled.mechanisms"] = settings["sasl.mechanism.inter.broker.protocol"] = "PLAIN"
            settings["listener.name.client.plain.sasl.jaas.config"] = (
                "org.apache.kafka.common.security.plain.PlainLoginModule required "
                f"username={user} password={password} {quoted('user_' + self.sasl[0])}={password};"
            )
        if self.tls:
            settings["ssl.keystore.type"] = settings["ssl.truststore.type"] = "PEM"
            settings["ssl.keystore.key"] = self.tls.key.read_text()
            settings["ssl.keystore.certificate.chain"] = self.tls.cert.read_text()
            settings["ssl.truststore.certificates"] = self.tls.cert.read_text()

        # A properties file reads JSON's escapes.
        added = "".join(f"{key}={json.dumps(value)[1:-1]}\n" for key, value in settings.items())
        config = self.folder / "server.properties"
        config.write_text((DEPLOY / "kafka.properties").read_text() + added)
        if not (self.folder / "data" / "meta.properties").exists():
            run(*java(), "kafka.tools.StorageTool", "format", "-t", self.cluster_id, "-c", config)
        return [*java(), "kafka.Kafka", str(config)]


class KafkaCluster(Group):
    """Every node is a broker and a controller. With three, any one may die and nothing is lost."""

    def __init__(self, folder: Path, size: int = 3, port: int | None = None) -> None:
        super().__init__(folder)
        self.size, self._port = size, port
        self.nodes: list[Kafka] = []

    @property
    def servers(self) -> Sequence[Server]:
        return self.nodes

    @property
    def address(self) -> str:
        return ",".join(node.address for node in self.nodes)

    def form(self) -> None:
        ports, copies = lasting_ports(self.folder, 2 * self.size, self._port), min(self.size, 3)
        controllers = {number: f"{HOST}:{port}" for number, port in enumerate(ports[self.size :], 1)}
        shared = {
            "controller.quorum.voters": ",".join(f"{n}@{address}" for n, address in controllers.items()),
            "default.replication.factor": str(copies),
            "offsets.topic.replication.factor": str(copies),
            "transaction.state.log.replication.factor": str(copies),
            "min.insync.replicas": str(copies // 2 + 1),
        }
        for (number, controller), port in zip(controllers.items(), ports, strict=False):
            own = {"node.id": str(number), "listeners": f"CLIENT://{HOST}:{port},CONTROLLER://{controller}"}
            self.nodes.append(Kafka(self.folder / f"node-{number}", port, extra=shared | own))
            self.nodes[-1].cluster_id = self.nodes[0].cluster_id
        with ThreadPoolExecutor(self.size) as threads:  # none is ready before most are there
            list(threads.map(lambda node: node.start(self.detach), self.nodes))
