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
    GENEVE_PORTS: 6081
    TEREDO_PORTS: 3544
    VXLAN_PORTS: 4789

# From here on, the values of the configuration that Suricata ships, so that it inspects as deeply. Its compiled-in
# defaults differ. Suricata 7 and 8 warn of every protocol that is not named here, and enable it.
app-layer:
  protocols:
    bittorrent-dht: {enabled: "yes"}
    dhcp: {enabled: "yes"}
    dnp3: {enabled: "no"}
    dns:
      tcp: {enabled: "yes", detection-ports: {dp: 53}}
      udp: {enabled: "yes", detection-ports: {dp: 53}}
    enip: {enabled: "no"}
    http:
      enabled: "yes"
      libhtp:
        default-config:
          personality: IDS
          request-body-limit: 100kb
          request-body-minimal-inspect-size: 32kb
          request-body-inspect-window: 4kb
          response-body-limit: 100kb
          response-body-minimal-inspect-size: 40kb
          response-body-inspect-window: 16kb
          response-body-decompress-layer-limit: 2
          http-body-inline: auto
          double-decode-path: "no"
          double-decode-query: "no"
    http2: {enabled: "yes"}
    imap: {enabled: detection-only}
    modbus: {enabled: "no"}
    mqtt: {enabled: "yes"}
    ntp: {enabled: "yes"}
    pgsql: {enabled: "no"}
    quic: {enabled: "yes"}
    rfb: {enabled: "yes", detection-ports: {dp: "5900, 5901, 5902, 5903, 5904, 5905, 5906, 5907, 5908, 5909"}}
    smb: {enabled: "yes", detection-ports: {dp: "139, 445"}}
    smtp:
      enabled: "yes"
      mime: {decode-mime: "yes", decode-base64: "yes", decode-quoted-printable: "yes", extract-urls: "yes",
             header-value-depth: 2000}
      inspected-tracker: {content-limit: 100000, content-inspect-min-size: 32768, content-inspect-window: 4096}
    telnet: {enabled: "yes"}
    tls: {enabled: "yes", detection-ports: {dp: 443}}

decoder:
  geneve: {enabled: true, ports: $GENEVE_PORTS}
  teredo: {enabled: true, ports: $TEREDO_PORTS}
  vxlan: {enabled: true, ports: $VXLAN_PORTS}
defrag: {memcap: 32mb, hash-size: 65536, trackers: 65535, max-frags: 65535, timeout: 60}
detect: {profile: medium}
flow: {memcap: 128mb}
flow-timeouts:
  tcp: {new: 60, established: 600, closed: 60}
host: {memcap: 32mb}
host-os-policy: {windows: [0.0.0.0/0]}
pcre: {match-limit: 3500, match-limit-recursion: 1500}
stream:
  memcap: 64mb
  checksum-validation: "yes"
  reassembly: {memcap: 256mb, depth: 1mb, toserver-chunk-size: 2560, toclient-chunk-size: 2560,
               randomize-chunk-size: "yes"}
