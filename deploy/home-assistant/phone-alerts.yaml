blueprint:
  name: scd-edge alerts on a phone
  description: Sends a camera's alerts to the Home Assistant app, with their pictures and links.
  domain: automation
  homeassistant:
    min_version: 2024.11.0
  input:
    alert:
      name: The camera's Alert entity
      selector:
        entity:
          filter: {integration: mqtt, domain: event}
    picture:
      name: The camera's Before and after entity
      selector:
        entity:
          filter: {integration: mqtt, domain: image}
    phone:
      name: The phone's notify action
      description: For example, notify.mobile_app_my_phone
      selector:
        text:

mode: queued
max: 100

triggers:
  - trigger: state
    entity_id: !input alert

conditions:
  # When Home Assistant starts or finds its broker again, the entity goes back to its last alert.
  - "{{ trigger.from_state is not none and trigger.from_state.state != 'unavailable' }}"
  - "{{ trigger.to_state is not none and 'text' in trigger.to_state.attributes }}"

actions:
  - variables:
      picture: !input picture
  - action: !input phone
    data:
      message: "{{ trigger.to_state.attributes.text }}"
      # An event has one tag, so its news replaces its last message.
      # iOS takes the link as `url`, and Android as `clickAction`.
      data: >-
        {% set alert = trigger.to_state.attributes %}
        {% set link = {'url': alert.url, 'clickAction': alert.url} if alert.url else {} %}
        {% set image = {'image': '/api/image_proxy/' ~ picture} if alert.has_picture else {} %}
        {{ dict(dict(link, **image), tag='scd-' ~ alert.id) }}
