package kubeverdict_test

import (
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeverdict/kubeverdict"
)

func ExampleCluster_Do() {
	cluster, err := kubeverdict.NewCluster(kubeverdict.Options{Paths: []string{"examples/borrowed-account/cluster"}})
	if err != nil {
		log.Fatal(err)
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
		Spec:       corev1.PodSpec{ServiceAccountName: "billing", Containers: []corev1.Container{{Name: "web", Image: "example.com/web:1"}}},
	}
	for _, user := range []string{"stranger", "intern", "accountant"} {
		verdict, err := cluster.Do(kubeverdict.Request{User: kubeverdict.User{Name: user}, Object: pod})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(user, verdict.Code, verdict.DeniedBy)
	}
	// Output:
	// stranger 403 [authorization]
	// intern 403 [admission ValidatingAdmissionPolicy borrowed-account]
	// accountant 201 []
}

func ExampleCluster_Do_patch() {
	cluster, err := kubeverdict.NewCluster(kubeverdict.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, request := range []kubeverdict.Request{
		{Object: "{apiVersion: v1, kind: ConfigMap, metadata: {name: rates}, immutable: true}"},
		{Verb: "patch", Target: kubeverdict.Target{APIVersion: "v1", Kind: "ConfigMap", Name: "rates"}, Object: "data: {tax: high}"},
	} {
		verdict, err := cluster.Do(request)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%t %q\n", verdict.Allowed, verdict.Message)
	}
	// Output:
	// true ""
	// false "ConfigMap \"rates\" is invalid: data: Forbidden: field is immutable when `immutable` is set"
}

func ExampleCluster_Can() {
	cluster, err := kubeverdict.NewCluster(kubeverdict.Options{Paths: []string{"examples/node-agent"}})
	if err != nil {
		log.Fatal(err)
	}
	agent := kubeverdict.User{
		Name:  "system:serviceaccount:monitoring:agent",
		Extra: map[string][]string{"authentication.kubernetes.io/node-name": {"n1"}},
	}
	for _, selector := range []string{"spec.nodeName=n1", "spec.nodeName=n2"} {
		fmt.Println(cluster.Can(kubeverdict.Access{User: agent, Verb: "list", Resource: "pods", FieldSelector: selector}))
	}
	// Output:
	// true allowed by SelectorGrant "agent-sees-own-node" <nil>
	// false no binding or grant allows it <nil>
}
