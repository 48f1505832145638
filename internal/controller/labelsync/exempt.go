package labelsync

import "strings"

var (
	exemptNames = words("default kube-node-lease kube-public kube-system openshift")
	// exemptComponents follow "openshift-". They are those of OpenShift's own payload.
	exemptComponents = words(`
		apiserver apiserver-operator authentication authentication-operator
		cloud-controller-manager cloud-controller-manager-operator cloud-credential-operator cloud-network-config-controller
		cluster-csi-drivers cluster-machine-approver cluster-node-tuning-operator cluster-samples-operator cluster-storage-operator cluster-version
		config config-managed config-operator console console-operator console-user-settings controller-manager controller-manager-operator
		dns dns-operator etcd etcd-operator host-network image-registry infra ingress ingress-canary ingress-operator insights kni-infra
		kube-apiserver kube-apiserver-operator kube-controller-manager kube-controller-manager-operator
		kube-scheduler kube-scheduler-operator kube-storage-version-migrator kube-storage-version-migrator-operator
		machine-api machine-config-operator marketplace monitoring multus network-diagnostics network-operator node nutanix-infra
		oauth-apiserver openstack-infra operator-lifecycle-manager ovirt-infra
		sdn service-ca service-ca-operator user-workload-monitoring vsphere-infra`)
)

const systemPrefix = "openshift-"

func isExempt(namespace string) bool {
	component, isSystem := strings.CutPrefix(namespace, systemPrefix)
	return exemptNames.Has(namespace) || isSystem && exemptComponents.Has(component)
}
