package check_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubeverdict/kubeverdict/internal/check"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
)

const namesAnAddress = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {plural: widgets, kind: Widget}
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: ADDRESS}}}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: all}
webhooks:
  - name: all.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: ADDRESS}
    rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"]}]
---
{apiVersion: example.com/v2, kind: Widget, metadata: {name: w}}
`

func TestNeverConnectsToAnAddressInTheInput(t *testing.T) {
	var connections atomic.Int32
	webhook := httptest.NewUnstartedServer(http.NotFoundHandler())
	webhook.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	webhook.StartTLS()
	defer webhook.Close()

	report := run(t, check.Options{}, strings.ReplaceAll(namesAnAddress, "ADDRESS", webhook.URL))
	if widget := report.Results[2]; widget.Verdict != outcome.Unknown || len(widget.NotEvaluated) != 1 {
		t.Errorf("the Widget should have met both webhooks, but got %+v", widget)
	}
	if connections.Load() != 0 {
		t.Error("a webhook was dialled")
	}
}
