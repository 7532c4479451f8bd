# For the Compose file, whose DNS gives an address for each container of a service.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: reviewstream
    authorization:
      credentials_file: /run/secrets/read_key
    dns_sd_configs:
      - names: [server, analyser, learner, writer, trainer]
        type: A
        port: 8000
