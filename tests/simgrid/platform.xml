<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 16 hosts of 64 cores on one switch. Each link carries 10 Gbit/s each way, and a message takes
     5 us from host to host. Within a host, messages are free, as copies through shared memory are
     when computation is not simulated. -->
<platform version="4.1">
  <cluster id="cluster" prefix="n" suffix="" radical="1-16" core="64" speed="1Gf"
           bw="10Gbps" lat="2.5us" sharing_policy="SPLITDUPLEX"
           loopback_bw="1000TBps" loopback_lat="0us"/>
</platform>
