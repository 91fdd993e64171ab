// Functions under the names that compilers give to clones, pieces and C++ functions. Each has as many instructions,
// its `ret` included, as its line says: a power of two, so a total shows which of them ran.
.macro function name, instructions
    .type "\name", %function
"\name":
    .rept \instructions - 1
    nop
    .endr
    ret
    .size "\name", . - "\name"
.endm

    .global _start
_start:
    bl other
    .irp name, scale.constprop.0, scale.isra.0.part.0, _ZN2ns5scaleEi, _ZN2ns5labelB5cxx11Ei
    bl \name
    .endr
    .irp name, _ZN2ns3sumIiEET_PKS1_i, _ZN2ns3sumIlEET_PKS1_i
    bl \name
    .endr
    mov x0, #0
    mov x8, #93
    svc #0

    .type other, %function
other:
    b other.cold
    .size other, . - other

function other.cold, 2
function scale.constprop.0, 4
function scale.isra.0.part.0, 8
function _ZN2ns5scaleEi, 16
function _ZN2ns5labelB5cxx11Ei, 32
function _ZN2ns3sumIiEET_PKS1_i, 64
function _ZN2ns3sumIlEET_PKS1_i, 128
