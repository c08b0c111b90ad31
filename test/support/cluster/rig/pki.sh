# The cluster's certificates and kubeconfigs.

new_key_and_cert() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 30 "$@" 2>"$LOG/openssl.log" ||
    die "openssl failed; see $LOG"
}

# cert NAME SUBJECT [SANS]
cert() {
  new_key_and_cert -subj "$2" -CA "$PKI/ca.crt" -CAkey "$PKI/ca.key" -keyout "$PKI/$1.key" -out "$PKI/$1.crt" \
    -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth ${3:+-addext "subjectAltName=$3"}
}

# identity NAME SUBJECT [SANS]: a certificate and its kubeconfig, NAME.conf. API_HOST is where that finds the API.
identity() {
  cert "$@"
  cat >"$RUN/$1.conf" <<END
apiVersion: v1
kind: Config
current-context: rig
contexts: [{name: rig, context: {cluster: rig, user: $1}}]
clusters: [{name: rig, cluster: {server: "https://${API_HOST:-127.0.0.1}:$(api_port)", certificate-authority: "$PKI/ca.crt"}}]
users: [{name: $1, user: {client-certificate: "$PKI/$1.crt", client-key: "$PKI/$1.key"}}]
END
}

create_pki() {
  mkdir -p "$PKI"
  new_key_and_cert -subj /CN=rig-ca -addext keyUsage=keyCertSign -keyout "$PKI/ca.key" -out "$PKI/ca.crt"
  openssl genrsa -out "$PKI/sa.key" 2048
  cert apiserver /CN=kube-apiserver \
    "IP:127.0.0.1,IP:$FIRST_IP,IP:$API_SVC_IP,$(echo DNS:kubernetes{,.default{,.svc{,.cluster.local}}} | tr ' ' ,)"
  identity admin /O=system:masters/CN=admin
  identity controller-manager /CN=system:kube-controller-manager
}
