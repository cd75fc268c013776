package vpcnode

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const limitsHeader = "instance_type,max_interfaces,ipv4_per_interface,trunking_compatible,branch_interfaces\n"

func TestCapacityByType(t *testing.T) {
	table, err := loadLimits("")
	require.NoError(t, err)
	require.Len(t, table, 1401)
	for _, row := range []struct {
		role         role
		instanceType string
		want         capacity
	}{
		{withTrunk, "m5.large", capacity{podENICapacity, 9}},
		{withTrunk, "i4i.large", capacity{podENICapacity, 9}},
		{withTrunk, "t3.medium", capacity{}},
		{withTrunk, "z9.large", capacity{}},
		{withAddresses, "z9.large", capacity{}},
		{withAddresses, "t3.medium", capacity{addressCapacity, 5}},
		{withPrefixes, "m5.large", capacity{addressCapacity, 144}},
		{withPrefixes, "a1.metal", capacity{addressCapacity, 464}},
		{withPrefixes, "m4.large", capacity{addressCapacity, 9}}, // Xen has no prefixes.
	} {
		got, ok := table.capacityFor(row.role, row.instanceType)
		require.Equal(t, row.want, got, row)
		require.Equal(t, row.want != capacity{}, ok, row)
	}
}

func TestLimitsReadAsPeopleSaveThem(t *testing.T) {
	const clean = limitsHeader + "z9.large,3,10,true,12\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":               clean,
		"BOM and CRLF":        "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":              utf16,
		"semicolons":          "sep=;\n" + strings.ReplaceAll(clean, ",", ";"),
		"tabs":                strings.ReplaceAll(clean, ",", "\t"),
		"capitals and spaces": strings.ToUpper(strings.ReplaceAll(clean, ",", " , ")),
		"empty rows, cells":   "\n# new; for us\n" + strings.ReplaceAll(clean, "\n", ",,\n") + ",,,,\n  \n",
		"quotes and decimals": limitsHeader + `"z9.large", "3.0","10",1,12`,
		"two files, reordered": limitsHeader + "z9.large,3,10,true,1\n" +
			"\uFEFFbranch_interfaces,network_cards,instance_type\n12,1,z9.large\n",
	} {
		table, err := loadLimits(text)
		require.NoError(t, err, name)
		require.Equal(t, limits{interfaces: 3, addressesPerInterface: 10, branches: 12, trunking: true}, table["z9.large"], name)
		require.Len(t, table, 1402, name)
	}
}

func TestACorrectionKeepsTheOtherFigures(t *testing.T) {
	table, err := loadLimits("instance_type,branch_interfaces,max_interfaces\nm5.large,8,\n")
	require.NoError(t, err)
	require.Equal(t, limits{interfaces: 3, firstCardInterfaces: 3, addressesPerInterface: 10, branches: 8, trunking: true, nitro: true},
		table["m5.large"])
}

func TestBadLimitsNameTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"limits.csv":                                 "not a file's name",
		limitsHeader + "z9.large,3,10,true":          "line 2: z9.large is a new type, so it needs branch_interfaces",
		limitsHeader + "z9.large,3,-1,true,1":        `line 2: ipv4_per_interface of z9.large: "-1" is not a whole number`,
		limitsHeader + "\nz9.large,3,10,maybe,1":     `line 3: trunking_compatible of z9.large: "maybe" is neither`,
		limitsHeader + "z9.large,3,10,true,0":        "needs branch_interfaces above 0",
		limitsHeader + "z9.large,3,10,true,1,2":      `"2" is under no column`,
		limitsHeader + `"z9,large",3,10,true,1`:      "is not an instance type",
		limitsHeader + `"z9.large,3,10,true,1`:       "line 2",
		"instance_type,branch_interface\nm5.large,8": "branch_interface of m5.large: there is no such column",
	} {
		_, err := loadLimits(text)
		require.ErrorContains(t, err, "VPCNODE_INSTANCE_LIMITS: ", text)
		require.ErrorContains(t, err, cause, text)
	}
}
