package hearth;

import java.io.IOException;
import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import jdk.internal.org.objectweb.asm.ClassReader;
import jdk.internal.org.objectweb.asm.ClassVisitor;
import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.MethodVisitor;
import jdk.internal.org.objectweb.asm.Opcodes;
import jdk.internal.org.objectweb.asm.Type;

/** Rewrites a class for {@link Agent}, with the JDK's own copy of ASM, since Hadoop's jars and Spark's share none. */
final class Redirection extends ClassVisitor {
  private static final String HANDLE = Type.getDescriptor(MethodHandle.class);

  private final Class<?> caller;
  private final Class<?> hooks;
  private final Set<String> methods;
  private final Map<String, String> bridges = new HashMap<>();

  private Redirection(ClassWriter writer, Class<?> caller, Class<?> hooks, Set<String> methods) {
    super(Opcodes.ASM8, writer);
    this.caller = caller;
    this.hooks = hooks;
    this.methods = methods;
  }

  static byte[] apply(Class<?> caller, Class<?> hooks, Set<String> methods) throws IOException {
    try (InputStream original = caller.getResourceAsStream("/" + Type.getInternalName(caller) + ".class")) {
      ClassReader reader = new ClassReader(original);
      ClassWriter writer = new ClassWriter(reader, 0);
      Redirection redirection = new Redirection(writer, caller, hooks, methods);
      reader.accept(redirection, 0);
      if (!redirection.bridges.keySet().equals(methods)) {
        throw new IllegalStateException("it does not call each of " + methods);
      }
      return writer.toByteArray();
    }
  }

  @Override
  public MethodVisitor visitMethod(int access, String name, String type, String signature, String[] exceptions) {
    return new MethodVisitor(api, super.visitMethod(access, name, type, signature, exceptions)) {
      @Override
      public void visitMethodInsn(int opcode, String owner, String called, String descriptor, boolean ofInterface) {
        String method = owner.substring(owner.lastIndexOf('/') + 1) + "." + called;
        if (!methods.contains(method)) {
          super.visitMethodInsn(opcode, owner, called, descriptor, ofInterface);
          return;
        }
        String hook = opcode == Opcodes.INVOKESTATIC ? descriptor : descriptor.replace("(", "(Ljava/lang/Object;");
        String bridge = bridges.computeIfAbsent(method, key -> bridge(called, hook));
        super.visitMethodInsn(Opcodes.INVOKESTATIC, bridge, called, hook, false);
      }
    };
  }

  /** Defines a class beside the caller that passes the call on, since the JDK's classes cannot name Hearth's. */
  private String bridge(String method, String descriptor) {
    String name = Type.getInternalName(caller) + "$Hearth$" + method;
    ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
    writer.visit(Opcodes.V11, Opcodes.ACC_FINAL, name, null, "java/lang/Object", null);
    writer.visitField(Opcodes.ACC_STATIC | Opcodes.ACC_VOLATILE, "hook", HANDLE, null, null);
    MethodVisitor code = writer.visitMethod(Opcodes.ACC_STATIC, method, descriptor, null, null);
    code.visitFieldInsn(Opcodes.GETSTATIC, name, "hook", HANDLE);
    int slot = 0;
    for (Type argument : Type.getArgumentTypes(descriptor)) {
      code.visitVarInsn(argument.getOpcode(Opcodes.ILOAD), slot);
      slot += argument.getSize();
    }
    code.visitMethodInsn(Opcodes.INVOKEVIRTUAL, "java/lang/invoke/MethodHandle", "invokeExact", descriptor, false);
    code.visitInsn(Type.getReturnType(descriptor).getOpcode(Opcodes.IRETURN));
    code.visitMaxs(0, 0);
    try {
      MethodType type = MethodType.fromMethodDescriptorString(descriptor, hooks.getClassLoader());
      MethodHandle hook = MethodHandles.lookup().findStatic(hooks, method, type);
      Class<?> bridge = MethodHandles.privateLookupIn(caller, MethodHandles.lookup()).defineClass(writer.toByteArray());
      Hidden.set(bridge, "hook", hook);
      return name;
    } catch (ReflectiveOperationException error) {
      throw new IllegalStateException(error);
    }
  }
}
