"""The least that a worker could do: each click goes back out as it came."""

import sys

from confluent_kafka import Consumer, Producer

broker = {"bootstrap.servers": sys.argv[1]}
consumer = Consumer(broker | {"group.id": "echo", "auto.offset.reset": "earliest"})
producer = Producer(broker | {"linger.ms": 0, "acks": "all", "max.in.flight": 5})
consumer.subscribe(["clicks"])
while True:
    if record := consumer.poll(1):
        while len(producer) > 50_000:  # Its queue has a limit.
            producer.poll(0.01)
        producer.produce("recommendations", record.value(), record.key())
        producer.poll(0)
