package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/kubeverdict/kubeverdict/internal/audit"
	"github.com/kubeverdict/kubeverdict/internal/audit/forgery"
	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/report"
)

type auditCommand struct {
	offline  offlineFlags
	source   sourceFlags
	settings forgery.Settings

	namespace      string
	witness        string
	fix, listRules bool
	failOn         *choice[finding.Severity]
	output         *choice[func(io.Writer, *audit.Report) error]
}

func newAuditCommand() *cobra.Command {
	c := &auditCommand{}
	cmd := &cobra.Command{
		Use:   "audit PATH...",
		Short: "Which guards don't guard, and who can forge a label that something trusts?",
		Long:  "Takes every PATH as state that exists. It tries each forgery in a cluster in memory, and reports those that work.",
		Example: "  kubeverdict audit cluster.yaml --witness proofs/\n  kubeverdict audit . --trust system:serviceaccount:flux-system:kustomize-controller\n" +
			"  kubeverdict audit cluster.yaml --fix > guards.yaml",
		RunE: c.run,
	}
	c.offline.register(cmd)
	c.source.register(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&c.namespace, "namespace", "n", "", "the `NAMESPACE` of objects that name none (default \"default\")")
	flags.StringArrayVar(&c.settings.Labels, "label", nil, "the `KEY` of another label that you trust")
	flags.StringArrayVar(&c.settings.Trust, "trust", nil, "the `NAME` of a user or group that may write any label")
	flags.StringVar(&c.witness, "witness", "", "write a test for each forgery to this `DIR`")
	flags.BoolVar(&c.fix, "fix", false, "print policies that reserve the trusted labels, in place of the report")
	flags.BoolVar(&c.listRules, "list-rules", false, "describe the rules")
	c.failOn = newFailOn(cmd)
	c.output = newChoice(cmd, "output", "o", "text", "the format of the report", map[string]func(io.Writer, *audit.Report) error{
		"text": func(w io.Writer, outcome *audit.Report) error {
			return report.Text{Colour: wantsColour(w)}.WriteAudit(w, outcome)
		},
		"json": report.JSON[*audit.Report], "sarif": report.AuditSARIF, "html": report.AuditHTML,
	})
	return cmd
}

func (c *auditCommand) run(cmd *cobra.Command, args []string) error {
	out := cmd.OutOrStdout()
	switch {
	case c.listRules && c.output.name == "json":
		return report.JSON(out, audit.Rules)
	case c.listRules:
		return report.AuditRules(out, audit.Rules)
	case c.fix && cmd.Flags().Changed("output"):
		return errors.New("--fix prints manifests, and takes no --output")
	}
	examined, setup, err := c.load(cmd, args)
	if err != nil {
		return err
	}
	outcome := examined.Run()
	outcome.Suppress(func(f audit.Finding) string {
		f.Subject = finding.Subject{Kind: f.Object.Kind.Kind, Namespace: f.Object.Namespace, Name: f.Object.Name}
		return setup.config.Waive(f.Finding)
	})
	if c.witness != "" {
		if err := examined.WriteWitnesses(outcome, c.witness); err != nil {
			return err
		}
	}
	if c.fix {
		return writeFix(cmd, examined)
	}
	if err := c.output.value()(out, outcome); err != nil || !outcome.Fails(c.failOn.value()) {
		return err
	}
	return errFailed
}

func writeFix(cmd *cobra.Command, examined *audit.Audit) error {
	fix, err := examined.Fix()
	if err != nil {
		return err
	}
	for _, line := range report.FixSummary(fix) {
		fmt.Fprintln(cmd.ErrOrStderr(), "kubeverdict:", line)
	}
	if err := report.Fix(cmd.OutOrStdout(), fix); err != nil || len(fix.Open) == 0 {
		return err
	}
	return errFailed
}

func (c *auditCommand) load(cmd *cobra.Command, args []string) (*audit.Audit, *offlineSetup, error) {
	paths := slices.Concat(args, c.offline.filenames)
	if len(paths)+len(c.offline.state) == 0 {
		return nil, nil, errNoPath
	}
	setup, err := c.offline.read(cmd, slices.Concat(paths, c.offline.state))
	if err != nil {
		return nil, nil, err
	}
	settings := forgery.Settings{Labels: setup.config.Audit.Labels, Trust: setup.config.Audit.Trust}
	settings.Labels, settings.Trust = slices.Concat(settings.Labels, c.settings.Labels), slices.Concat(settings.Trust, c.settings.Trust)
	for _, key := range settings.Labels {
		if faults := content.IsLabelKey(key); len(faults) > 0 {
			return nil, nil, fmt.Errorf("%q is not the key of a label: %s", key, strings.Join(faults, "; "))
		}
	}
	if err := c.readState(cmd, paths, setup); err != nil {
		return nil, nil, err
	}
	examined, err := audit.New(setup.state, audit.Options{
		Cluster: setup.cluster, Controllers: setup.config.Settings, Settings: settings, Severities: setup.config.Severities(),
	})
	return examined, setup, err
}

// readState adds to the state all that the paths hold or build, as one cluster.
func (c *auditCommand) readState(cmd *cobra.Command, paths []string, setup *offlineSetup) error {
	options := setup.stateOptions(cmd, confine.New(setup.confine, paths...))
	options.Skip = setup.skipFile
	current, err := c.source.readState(paths, options)
	if err != nil {
		return err
	}
	items := current.Items()
	if setup.only != "" {
		if items, err = oneCluster(current, setup.only); err != nil {
			return err
		}
	}
	// A chart's crds folder is not among what it builds.
	for _, item := range slices.Concat(slices.DeleteFunc(current.Definitions, func(item *input.Item) bool { return slices.Contains(items, item) }), items) {
		if item.Object != nil && setup.config.SkipObject(item) != "" {
			continue
		}
		if item.Object != nil && !item.DescribesCluster() && item.Object.GetNamespace() == "" && c.namespace != "" {
			item.Object.SetNamespace(c.namespace) // the server ignores that of a cluster-scoped object
		}
		setup.state = append(setup.state, item)
	}
	if len(setup.state) == 0 {
		return errors.New("no Kubernetes object found" + report.WhySkipped(current.Skipped))
	}
	return setup.selectRelease()
}
