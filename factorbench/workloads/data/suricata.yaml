%YAML 1.1
---
# The least that Suricata 6, 7 and 8 need to run common rule sets. What is not here has Suricata's own default.
# The interface, the outputs that are read and the log folder are added for each trial.
vars:
  address-groups:
    # The private ranges, and the one that generated packets come from.
    HOME_NET: "[10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,198.18.0.0/15]"
    EXTERNAL_NET: any
    AIM_SERVERS: $EXTERNAL_NET
    DC_SERVERS: $HOME_NET
    DNP3_CLIENT: $HOME_NET
    DNP3_SERVER: $HOME_NET
    DNS_SERVERS: $HOME_NET
    ENIP_CLIENT: $HOME_NET
    ENIP_SERVER: $HOME_NET
    HTTP_SERVERS: $HOME_NET
    MODBUS_CLIENT: $HOME_NET
    MODBUS_SERVER: $HOME_NET
    SMTP_SERVERS: $HOME_NET
    SQL_SERVERS: $HOME_NET
    TELNET_SERVERS: $HOME_NET
  port-groups:
    DNP3_PORTS: 20000
    FILE_DATA_PORTS: "[$HTTP_PORTS,110,143]"
    FTP_PORTS: 21
    HTTP_PORTS: 80
    MODBUS_PORTS: 502
    ORACLE_PORTS: 1521
    SHELLCODE_PORTS: "!80"
    SSH_PORTS: 22

# Suricata 7 and 8 warn of every protocol that is not named here, and enable it.
app-layer:
  protocols:
    http:
      enabled: "yes"

detect:
  profile: medium

# The values of the configuration that Suricata ships, where its compiled-in defaults differ.
flow:
  memcap: 128mb
stream:
  memcap: 64mb
  reassembly:
    memcap: 256mb
    depth: 1mb
