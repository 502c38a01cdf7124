---
# The devices. Experiments run on the group `sensors`; choose among them with -l, as in `-l rpi`.
sensors:
  children:
    # Two virtual sensors, there after `factorbench lab up`. Remove this group and `virtual` if you use only boards.
    lab:
      hosts:
        sensor1:
          capture_interface: cap0
          generator: generator
          send_interface: to-sensor1
          line_pps_limit: 300000
          traffic_address: 10.201.1.2
        sensor2:
          capture_interface: cap0
          generator: generator
          send_interface: to-sensor2
          line_pps_limit: 300000
          traffic_address: 10.201.2.2

#     rpi:
#       hosts:
#         pi4:
#           ansible_host: pi4.example.org  # Reached over Wi-Fi or a second NIC, not over the port under test.
#           ansible_user: pi               # A sudo user; add --ask-become-pass if sudo wants a password.
#           capture_interface: eth0        # Where the test traffic arrives: a name or a MAC address.
#           generator: sender              # The host that sends. Without it, the control host does.
#           send_interface: enp1s0f0       # The generator's port that is cabled to this sensor.
#           line_pps_limit: 1488095        # The most packets a second that the link carries: 1 Gbit/s, 64 bytes.
#           replay_on_board: false         # With true it replays to itself, and needs none of the three above.
#           data_dir: /mnt/ssd/captures    # Where capture files go during a trial.
#           traffic_address: 192.0.2.11    # For iperf3: the sensor's address on the test link.
#
#     jetson:
#       hosts:
#         orin:
#           ansible_host: orin.example.org
#           ansible_user: nvidia
#           capture_interface: "00:00:5e:00:53:01"  # A MAC address holds when names change at a reboot.
#           generator: sender
#           send_interface: enp1s0f1
#           line_pps_limit: 1488095
#           traffic_address: 198.51.100.12
#           router: dropper                # A host between generator and sensor that drops or shapes packets,
#           router_interface: eth1         # and its port towards this sensor.
#           allow_interfaces: [eth0]       # Lifts the guard that keeps experiments off a management interface.
#
# # Generators and routers are hosts too, outside `sensors`.
# ungrouped:
#   hosts:
#     sender:
#       ansible_host: sender.example.org
#     dropper:
#       ansible_host: dropper.example.org

# How the hosts of the virtual lab are reached.
virtual:
  children:
    lab:
  hosts:
    generator:
  vars:
    ansible_ssh_common_args: >-
      -F /var/lib/factorbench-lab-default/ssh/config
      -o ControlPath=/var/lib/factorbench-lab-default/ssh/%r@%n
    ansible_user: root
    ansible_python_interpreter: /usr/bin/python3
