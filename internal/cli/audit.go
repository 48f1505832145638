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
	"github.com/kubeverdict/kubeverdict/internal/config"
	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/report"
)

type auditCommand struct {
	offline  offlineFlags
	source   sourceFlags
	settings forgery.Settings

	namespace              string
	witness                string
	baseline               string
	updateBaseline         bool
	fix, static, listRules bool
	failOn                 *choice[finding.Severity]
	output                 *choice[func(io.Writer, *audit.Report) error]
}

func newAuditCommand() *cobra.Command {
	c := &auditCommand{}
	cmd := &cobra.Command{
		Use:   "audit PATH...",
		Short: "Which guards don't guard, and who can forge a label that something trusts?",
		Long:  "Takes every PATH as state that exists. It tries each forgery in a cluster in memory, and reports those that work.",
		Example: "  kubeverdict audit cluster.yaml --witness proofs/\n  kubeverdict audit . --trust system:serviceaccount:flux-system:kustomize-controller\n" +
			"  kubeverdict audit . --base git:origin/main\n  kubeverdict audit cluster.yaml --fix > guards.yaml",
		RunE: c.run,
	}
	c.offline.register(cmd)
	c.source.register(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&c.namespace, "namespace", "n", "", "the `NAMESPACE` of objects that name none (default \"default\")")
	flags.StringArrayVar(&c.settings.Labels, "label", nil, "the `KEY` of another label that you trust")
	flags.StringArrayVar(&c.settings.Trust, "trust", nil, "the `NAME` of a user or group that may write any label")
	flags.StringVar(&c.source.base, "base", "", "the earlier manifests, whose findings are not reported: a `PATH`, or git:REF")
	flags.StringVar(&c.baseline, "baseline", "", "a `FILE` of known findings, which do not fail the audit")
	flags.BoolVar(&c.updateBaseline, "update-baseline", false, "write the present findings to the baseline")
	flags.StringVar(&c.witness, "witness", "", "write a test for each forgery to this `DIR`")
	flags.BoolVar(&c.fix, "fix", false, "print policies that reserve the trusted labels, in place of the report")
	flags.BoolVar(&c.static, "static", false, "with --fix, print them for the API server's folder of manifests, where no request can delete them")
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
	out, paths := cmd.OutOrStdout(), slices.Concat(args, c.offline.filenames)
	switch {
	case c.listRules && c.output.name == "json":
		return report.JSON(out, audit.Rules)
	case c.listRules:
		return report.AuditRules(out, audit.Rules)
	case c.fix && cmd.Flags().Changed("output"):
		return errors.New("--fix prints manifests, and takes no --output")
	case c.static && !c.fix:
		return errors.New("--static needs --fix")
	case c.updateBaseline && c.baseline == "":
		return errors.New("--update-baseline needs --baseline FILE")
	case len(paths)+len(c.offline.state) == 0:
		return errNoPath
	}
	setup, err := c.setUp(cmd, paths)
	if err != nil {
		return err
	}
	clusters, err := c.readClusters(cmd, paths, setup)
	if err != nil {
		return err
	}
	if c.fix && len(clusters) > 1 {
		return errors.New("a fix is for one cluster; pick it with --cluster")
	}
	reports := make([]*audit.Report, len(clusters))
	var examined *audit.Audit
	for i, cluster := range clusters {
		if examined, reports[i], err = c.examine(setup, cluster, len(clusters) > 1); err != nil {
			return err
		}
	}
	if c.fix {
		return c.writeFix(cmd, examined)
	}
	outcome := audit.Merge(reports)
	if err := c.applyBaseline(setup, outcome); err != nil {
		return err
	}
	if err := c.output.value()(out, outcome); err != nil {
		return err
	}
	switch unread := outcome.Unread(); {
	case unread != nil:
		return fmt.Errorf("not everything was audited: %w", unread)
	case outcome.Fails(c.failOn.value()):
		return errFailed
	}
	return nil
}

func (c *auditCommand) setUp(cmd *cobra.Command, paths []string) (*offlineSetup, error) {
	setup, err := c.offline.read(cmd, slices.Concat(paths, c.offline.state))
	if err != nil {
		return nil, err
	}
	configured := setup.config.Audit
	c.settings = forgery.Settings{Labels: slices.Concat(configured.Labels, c.settings.Labels), Trust: slices.Concat(configured.Trust, c.settings.Trust)}
	for _, key := range c.settings.Labels {
		if faults := content.IsLabelKey(key); len(faults) > 0 {
			return nil, fmt.Errorf("%q is not the key of a label: %s", key, strings.Join(faults, "; "))
		}
	}
	return setup, nil
}

func (c *auditCommand) applyBaseline(setup *offlineSetup, outcome *audit.Report) error {
	if c.baseline == "" {
		return nil
	}
	files := confine.New(setup.confine, c.baseline)
	if c.updateBaseline {
		if err := config.WriteBaseline(files, c.baseline, audit.Facts(outcome.Findings...)); err != nil {
			return err
		}
	}
	baseline, err := config.ReadBaseline(files, c.baseline)
	if err != nil {
		return err
	}
	outcome.SuppressKnown(baseline.Accept)
	return nil
}

func (c *auditCommand) writeFix(cmd *cobra.Command, examined *audit.Audit) error {
	fix, err := examined.Fix(c.static)
	if err != nil {
		return err
	}
	for _, line := range report.FixSummary(fix) {
		fmt.Fprintln(cmd.ErrOrStderr(), "kubeverdict:", line)
	}
	if err := report.Fix(cmd.OutOrStdout(), fix); err != nil || fix.Holds() {
		return err
	}
	return errFailed
}
