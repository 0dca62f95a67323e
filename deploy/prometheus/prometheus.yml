# Scrapes a Gale cluster that has credentials. One UI gives the whole cluster's metrics.
# Without credentials, remove `scheme`, `authorization` and `tls_config`, and run Prometheus as Gale's user.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: gale
    scheme: https
    authorization:
      # gale token > gale-token
      credentials_file: gale-token
    # Remove this if gale.ui.tls.dir holds a certificate that this host already trusts.
    tls_config:
      # tail -n +2 reader | jq -r .authority > gale-authority.pem
      ca_file: gale-authority.pem
      server_name: daemon.gale.invalid
    static_configs:
      - targets: ["localhost:8080"]
