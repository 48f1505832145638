package admit

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestSettingsChooseThePlugins(t *testing.T) {
	for name, test := range map[string]struct {
		settings       Settings
		on, off, fails string
	}{
		"kubeadm's":      {on: "NodeRestriction", off: "AlwaysPullImages"},
		"one more":       {settings: Settings{Enable: []string{"AlwaysPullImages"}}, on: "AlwaysPullImages", off: "AlwaysDeny"},
		"one less":       {settings: Settings{Disable: []string{"PodSecurity"}}, on: "LimitRanger", off: "PodSecurity"},
		"a slip":         {settings: Settings{Disable: []string{"PodSecurty"}}, fails: "unknown admission plugin"},
		"one that dials": {settings: Settings{Enable: []string{"ImagePolicyWebhook"}}, fails: "cannot run offline"},
	} {
		off, err := test.settings.pluginsOff()
		switch {
		case test.fails != "" && (err == nil || !strings.Contains(err.Error(), test.fails)):
			t.Errorf("%s: got the error %v", name, err)
		case test.fails == "" && (err != nil || off.Has(test.on) || !off.Has(test.off)):
			t.Errorf("%s: %v are off, with the error %v", name, off, err)
		}
	}
}

func TestWhereEnginesRun(t *testing.T) {
	engines := []Engine{{Name: "hook"}, {Name: "own", Builtin: true}}
	for _, test := range []struct {
		before string
		off    bool
		want   []string
	}{
		{"MutatingAdmissionWebhook", false, []string{"own", "hook mutatingEngine"}},
		{"MutatingAdmissionWebhook", true, []string{"own"}},
		{"ValidatingAdmissionWebhook", false, []string{"hook validatingEngine"}},
		{"ValidatingAdmissionWebhook", true, nil},
		{"PodSecurity", false, nil},
	} {
		var got []string
		for _, plugin := range enginesBefore(test.before, engines, test.off) {
			place := plugin.name
			if plugin.Interface != nil {
				place += " " + reflect.TypeOf(plugin.Interface).Name()
			}
			got = append(got, place)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("before %s, which is off (%v): got %q, want %q", test.before, test.off, got, test.want)
		}
	}
}
