# What the topology drill rehearses with, when it is given nothing of yours.
apiVersion: v1
kind: List
items:
  - apiVersion: rabbitmq.com/v1beta1
    kind: Exchange
    spec: {name: orders, type: topic, durable: true}
  - apiVersion: rabbitmq.com/v1beta1
    kind: Exchange
    spec: {name: orders.dlx, type: fanout, durable: true}
  - apiVersion: rabbitmq.com/v1beta1
    kind: Queue
    spec: {name: orders.placed, type: quorum, durable: true, arguments: {x-dead-letter-exchange: orders.dlx}}
  - apiVersion: rabbitmq.com/v1beta1
    kind: Queue
    spec: {name: orders.dead, type: quorum, durable: true}
  - apiVersion: rabbitmq.com/v1beta1
    kind: Binding
    spec: {source: orders, destination: orders.placed, destinationType: queue, routingKey: order.placed}
  - apiVersion: rabbitmq.com/v1beta1
    kind: Binding
    spec: {source: orders.dlx, destination: orders.dead, destinationType: queue}
  - apiVersion: rabbitmq.com/v1beta1
    kind: Permission
    spec: {user: orders, permissions: {configure: ^orders, write: ^orders, read: ^orders}}
